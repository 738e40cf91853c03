#pragma once

#include <optional>
#include <span>
#include <vector>

#include "studies/namespace.hpp"

namespace epochcast::studies {

/// The training between two lines of a log.
struct StepInterval {
  double steps = 0;  ///< 0 for the first line of a log that gives means: where it started from is not known.
  double seconds = 0;
  bool interrupted = false;  ///< The log shows an evaluation or a checkpoint in it.

  [[nodiscard]] double step_seconds() const { return seconds / steps; }
};

/// The intervals from one start or restart of a job to the next.
using Stretch = std::vector<StepInterval>;

/// Turns a log's marks into stretches. A step number that goes back is a restart.
class StepMarks {
 public:
  /// `step` was done when the log's clock showed `seconds`. Of several marks for one step, the first counts.
  void reached(double step, double seconds);
  /// The steps since the mark before took `step_seconds` each. Other ranks may repeat the last two marks.
  void averaged(double step, double step_seconds);
  /// An evaluation or a checkpoint comes before the next mark.
  void interrupt() { interrupted_ = true; }

  [[nodiscard]] const std::vector<Stretch>& stretches() const { return stretches_; }

 private:
  std::vector<Stretch> stretches_;
  double step_ = 0;
  double step_before_ = 0;
  double seconds_ = 0;
  bool interrupted_ = false;
};

/// The intervals of a stretch that show its steady speed.
struct SteadySteps {
  std::vector<StepInterval> intervals;
  double pause_seconds = 0;    ///< Left out for being slow, though the log shows no cause.
  bool holds_warm_up = false;  ///< There was nothing but the first interval.

  [[nodiscard]] double steps() const;
  [[nodiscard]] double seconds() const;
  [[nodiscard]] double step_seconds() const { return seconds() / steps(); }
  /// The standard deviation of the intervals' step times over their mean, weighted by steps. It needs two intervals.
  [[nodiscard]] std::optional<double> step_cv() const;
};

/// Leaves out, in turn:
/// - interrupted intervals;
/// - the warm-up: the first interval, and those after it until one is as fast as the later half of the stretch;
/// - pauses: intervals far slower than the median. Stalls that come every few steps, as a data loader's do, stay in.
///
/// `clock_tick` is the resolution of the log's clock in seconds. Intervals are joined until they span ten ticks.
SteadySteps steady_steps(const Stretch& stretch, double clock_tick);

}  // namespace epochcast::studies
