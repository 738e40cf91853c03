#pragma once

#include <span>
#include <vector>

#include "studies/readers/kineto_collectives.hpp"

namespace epochcast::studies {

/// In microseconds.
struct TimeSpan {
  double start = 0, end = 0;
};

/// The union of some spans of time.
class TimeSpans {
 public:
  /// Gaps shorter than `bridged` count as covered.
  explicit TimeSpans(std::vector<TimeSpan> spans = {}, double bridged = 0);

  /// How much of a span is covered.
  [[nodiscard]] double within(TimeSpan span) const;
  /// The start of the gap in which a time lies: the time itself if it is covered, and 0 if nothing comes before it.
  [[nodiscard]] double gap_start(double time) const;
  /// The same for its end, which is the time itself if nothing comes after it.
  [[nodiscard]] double gap_end(double time) const;
  [[nodiscard]] std::vector<TimeSpan> without(const TimeSpans& other) const;

 private:
  [[nodiscard]] double covered_before(double time) const;

  std::vector<TimeSpan> spans_;  ///< In order, and apart.
  std::vector<double> sums_;     ///< The length of all spans before each.
};

/// When a rank did nothing but wait for its collectives, and how much it did beside them.
///
/// A device waits if it has no kernel while a collective is under way, and either a launched kernel or the host itself
/// is held up until that ends. A device that is idle only because the host launches slowly does not wait.
class TracedWaits {
 public:
  TracedWaits(const KinetoTrace& trace, std::span<const TracedCollective> collectives);

  [[nodiscard]] double within(TimeSpan span) const { return waits_.within(span); }
  /// The device's work from the collective's start on that is known not to need its result: what ran beside it, or was
  /// launched before it. Zero for a collective that the host carries.
  [[nodiscard]] double overlap(const TracedCollective& collective) const;

 private:
  const KinetoTrace& trace_;
  TimeSpans device_busy_, waits_;
  std::vector<double> done_by_launch_;  ///< For each of the trace's kernels: when it and all before it have ended.
};

}  // namespace epochcast::studies
