#include "studies/readers/kineto_waits.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

/// Kernels that follow each other without waiting lie closer together than this, in microseconds.
constexpr double kGapBetweenKernels = 10;
/// The same for operators on the host, with Python between them.
constexpr double kGapBetweenOperators = 250;
/// A kernel that waits for another stream can be stamped this much before the other's end.
constexpr double kStampError = 2;
/// On a busy host, a thread that has waited for a transfer can take this long to get a core again.
constexpr double kLongestWakeUp = 10'000;

bool communicates(const HostEvent& event) {
  return event.record || event.name == "record_param_comms" || event.name.ends_with("::wait_tensor");
}

/// The time of each operator outside the events within it. An operator that calls a collective may spend that time
/// waiting for it, and so may any annotation.
std::vector<TimeSpan> host_work(const std::vector<HostEvent>& events) {
  struct Progress {
    double reached;
    bool works;
  };
  std::vector<Progress> progress;
  for (const HostEvent& event : events) {
    const bool is_operator = event.sequence || mentions(event.name, "::");
    progress.push_back({event.start, is_operator && !event.annotation && !event.of_backend && !communicates(event)});
    if (event.parent && communicates(event)) progress[*event.parent].works = false;
  }
  std::vector<TimeSpan> spans;
  for (const HostEvent& event : events) {
    if (!event.parent) continue;
    Progress& outer = progress[*event.parent];
    if (outer.works) spans.push_back({outer.reached, event.start});
    outer.reached = std::max(outer.reached, event.end);
  }
  for (std::size_t index = 0; index < events.size(); ++index) {
    if (progress[index].works) spans.push_back({progress[index].reached, events[index].end});
  }
  return spans;
}

/// For any time, the earliest launch among the kernels that have not started by then.
class PendingKernels {
 public:
  explicit PendingKernels(std::vector<DeviceEvent> kernels) : by_start_(std::move(kernels)) {
    std::ranges::sort(by_start_, {}, &DeviceEvent::start);
    for (std::size_t later = by_start_.size(); later > 1; --later)
      by_start_[later - 2].launched = std::min(by_start_[later - 2].launched, by_start_[later - 1].launched);
  }

  [[nodiscard]] double first_launch(double time) const {
    const auto next = std::ranges::lower_bound(by_start_, time - kStampError, {}, &DeviceEvent::start);
    return next == by_start_.end() ? std::numeric_limits<double>::max() : next->launched;
  }

 private:
  std::vector<DeviceEvent> by_start_;
};

/// The spans in which the device waits unless it has a kernel.
std::vector<TimeSpan> held_up(const KinetoTrace& trace, std::span<const TracedCollective> collectives) {
  std::vector<TimeSpan> work = host_work(trace.host);
  const TimeSpans host_busy(work);
  const PendingKernels pending(trace.device);
  std::vector<TimeSpan> spans;
  std::vector<TimeSpan> host_transfers;
  for (const TracedCollective& each : collectives) {
    const double since = std::min(host_busy.gap_start(each.end), pending.first_launch(each.end));
    spans.push_back({std::max(each.start, since), each.end});
    if (each.carrier != TracedCollective::Carrier::kHost) continue;
    host_transfers.push_back({each.start, each.end});
    if (const double woken = host_busy.gap_end(each.end); woken <= each.end + kLongestWakeUp) spans.back().end = woken;
  }
  // Gloo may stamp a transfer's end well after the caller has gone on, so any long pause before that is a wait too.
  for (const TimeSpan& pause :
       TimeSpans(std::move(host_transfers)).without(TimeSpans(std::move(work), kGapBetweenOperators))) {
    spans.push_back(pause);
  }
  // Where no device takes the transfer over, the calls themselves are part of it.
  if (!trace.device.empty()) return spans;
  for (const HostEvent& event : trace.host) {
    if (communicates(event) && !event.of_backend) spans.push_back({event.start, event.end});
  }
  return spans;
}

}  // namespace

TimeSpans::TimeSpans(std::vector<TimeSpan> spans, double bridged) {
  std::ranges::sort(spans, {}, &TimeSpan::start);
  for (const TimeSpan& span : spans) {
    if (span.end <= span.start) continue;
    if (!spans_.empty() && span.start <= spans_.back().end + bridged) {
      spans_.back().end = std::max(spans_.back().end, span.end);
    } else {
      sums_.push_back(spans_.empty() ? 0 : sums_.back() + (spans_.back().end - spans_.back().start));
      spans_.push_back(span);
    }
  }
}

double TimeSpans::covered_before(double time) const {
  const std::size_t begun = std::ranges::lower_bound(spans_, time, {}, &TimeSpan::start) - spans_.begin();
  return begun == 0 ? 0 : sums_[begun - 1] + (std::min(time, spans_[begun - 1].end) - spans_[begun - 1].start);
}

double TimeSpans::within(TimeSpan span) const {
  return std::max(covered_before(span.end) - covered_before(span.start), 0.0);
}

double TimeSpans::gap_start(double time) const {
  const auto later = std::ranges::lower_bound(spans_, time, {}, &TimeSpan::start);
  return later == spans_.begin() ? 0 : std::min(time, std::prev(later)->end);
}

double TimeSpans::gap_end(double time) const {
  const auto next = std::ranges::upper_bound(spans_, time, {}, &TimeSpan::end);
  return next == spans_.end() ? time : std::max(time, next->start);
}

std::vector<TimeSpan> TimeSpans::without(const TimeSpans& other) const {
  std::vector<TimeSpan> left;
  for (TimeSpan span : spans_) {
    auto taken = std::ranges::upper_bound(other.spans_, span.start, {}, &TimeSpan::end);
    for (; taken != other.spans_.end() && taken->start < span.end; ++taken) {
      if (taken->start > span.start) left.push_back({span.start, taken->start});
      span.start = taken->end;
    }
    if (span.end > span.start) left.push_back(span);
  }
  return left;
}

TracedWaits::TracedWaits(const KinetoTrace& trace, std::span<const TracedCollective> collectives) : trace_(trace) {
  if (collectives.empty()) return;
  std::vector<TimeSpan> kernels;
  double done = 0;
  for (const DeviceEvent& kernel : trace.device) {
    if (!kernel.upload) {
      kernels.push_back({kernel.start, kernel.end});
      done = std::max(done, kernel.end);
    }
    done_by_launch_.push_back(done);
  }
  device_busy_ = TimeSpans(std::move(kernels), kGapBetweenKernels);
  waits_ = TimeSpans(TimeSpans(held_up(trace, collectives)).without(device_busy_));
}

double TracedWaits::overlap(const TracedCollective& collective) const {
  if (collective.carrier != TracedCollective::Carrier::kDevice) return 0;
  const std::size_t earlier =
      std::ranges::lower_bound(trace_.device, collective.called, {}, &DeviceEvent::launched) - trace_.device.begin();
  const double until = std::max(collective.end, earlier == 0 ? 0 : done_by_launch_[earlier - 1]);
  const double work = device_busy_.within({collective.start, until});
  return work > kGapBetweenKernels ? work : 0;
}

}  // namespace epochcast::studies
