#include "studies/readers/step_times.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/lower_median.hpp"

namespace epochcast::studies {
namespace {

constexpr double kLeastTicksInInterval = 10;

/// An interval is slow if it exceeds the median by this share of it, and by this many standard deviations.
struct SlowMargin {
  double share;
  double deviations;
};
constexpr SlowMargin kWarmUpMargin{.share = 0.05, .deviations = 3};
constexpr SlowMargin kPauseMargin{.share = 0.2, .deviations = 5};

/// Slow intervals are part of the training if there are this many, and one for every so many steps.
constexpr std::size_t kLeastRecurringStalls = 3;
constexpr double kMostStepsBetweenStalls = 20;

/// The step time above which an interval is slow, compared with these. Of two, the lower median lets the slow one stand
/// out.
double slow_limit(std::span<const StepInterval> intervals, SlowMargin margin) {
  constexpr double kSdOverMedianDeviation = 1.4826;  // Of a normal distribution.
  std::vector<double> times;
  for (const StepInterval& interval : intervals) times.push_back(interval.step_seconds());
  const double median = lower_median(times);
  for (double& time : times) time = std::abs(time - median);
  return median + std::max(margin.share * median, margin.deviations * kSdOverMedianDeviation * lower_median(times));
}

/// Where several steps pass in one tick of a clock, its reading is right only just after it has moved.
std::span<const StepInterval> from_tick_to_tick(std::span<const StepInterval> intervals) {
  const auto moves = [](const StepInterval& interval) { return interval.seconds > 0; };
  if (std::ranges::all_of(intervals, moves)) return intervals;
  const auto first = std::find_if(intervals.begin(), intervals.end(), moves);
  if (first == intervals.end()) return {};
  return {first + 1, std::find_if(intervals.rbegin(), intervals.rend(), moves).base()};
}

/// What is left over at the end goes to the last interval.
std::vector<StepInterval> joined_intervals(std::span<const StepInterval> intervals, double least_seconds) {
  std::vector<StepInterval> joined;
  const auto add = [](StepInterval& sum, const StepInterval& part) {
    sum.steps += part.steps;
    sum.seconds += part.seconds;
  };
  for (const StepInterval& interval : intervals) {
    if (joined.empty() || joined.back().seconds >= least_seconds) joined.emplace_back();
    add(joined.back(), interval);
  }
  if (joined.size() > 1 && joined.back().seconds < least_seconds) {
    add(joined[joined.size() - 2], joined.back());
    joined.pop_back();
  }
  return joined;
}

void drop_warm_up(std::vector<StepInterval>& intervals) {
  const auto later_half = intervals.begin() + std::ssize(intervals) / 2;
  const double limit = slow_limit({later_half, intervals.end()}, kWarmUpMargin);
  const auto warm = [&](const StepInterval& interval) { return interval.step_seconds() <= limit; };
  intervals.erase(intervals.begin(), std::find_if(intervals.begin(), later_half, warm));
}

void drop_pauses(SteadySteps& steady) {
  double limit = slow_limit(steady.intervals, kPauseMargin);
  const auto is_slow = [&](const StepInterval& interval) { return interval.step_seconds() > limit; };
  std::vector<StepInterval> slow;
  std::copy_if(steady.intervals.begin(), steady.intervals.end(), std::back_inserter(slow), is_slow);
  if (slow.size() >= kLeastRecurringStalls && slow.size() * kMostStepsBetweenStalls >= steady.steps()) {
    limit = slow_limit(slow, {.share = 2, .deviations = kPauseMargin.deviations});  // A pause stands out among stalls.
  }
  const double all_seconds = steady.seconds();
  const double all_steps = steady.steps();
  std::erase_if(steady.intervals, is_slow);
  steady.pause_seconds = all_seconds - all_steps * steady.step_seconds();
}

}  // namespace

void StepMarks::reached(double step, double seconds) {
  if (!stretches_.empty() && step == step_) return;
  if (stretches_.empty() || step < step_ || seconds < seconds_) {
    stretches_.emplace_back();
  } else {
    stretches_.back().push_back({.steps = step - step_, .seconds = seconds - seconds_, .interrupted = interrupted_});
  }
  step_ = step;
  seconds_ = seconds;
  interrupted_ = false;
}

void StepMarks::averaged(double step, double step_seconds) {
  if (!stretches_.empty() && (step == step_ || step == step_before_)) return;
  if (stretches_.empty() || step < step_) {
    stretches_.emplace_back();
    step_ = step;
  }
  const double steps = step - step_;
  stretches_.back().push_back({.steps = steps, .seconds = steps * step_seconds, .interrupted = interrupted_});
  step_before_ = step_;
  step_ = step;
  interrupted_ = false;
}

double SteadySteps::steps() const {
  double sum = 0;
  for (const StepInterval& interval : intervals) sum += interval.steps;
  return sum;
}

double SteadySteps::seconds() const {
  double sum = 0;
  for (const StepInterval& interval : intervals) sum += interval.seconds;
  return sum;
}

std::optional<double> SteadySteps::step_cv() const {
  if (intervals.size() < 2) return std::nullopt;
  const double mean = step_seconds();
  double squares = 0;
  for (const StepInterval& each : intervals) squares += each.steps * std::pow(each.step_seconds() / mean - 1, 2);
  return std::sqrt(squares / steps());
}

SteadySteps steady_steps(const Stretch& stretch, double clock_tick) {
  if (stretch.empty()) return {};
  std::vector<StepInterval> clean;
  for (auto begin = stretch.begin() + 1; begin != stretch.end();) {
    const auto end = std::find_if(begin, stretch.end(), std::mem_fn(&StepInterval::interrupted));
    const std::span<const StepInterval> unbroken(begin, end);
    std::ranges::copy(clock_tick > 0 ? from_tick_to_tick(unbroken) : unbroken, std::back_inserter(clean));
    begin = end == stretch.end() ? end : end + 1;
  }
  if (clean.empty()) {
    const bool usable = stretch.size() == 1 && stretch.front().steps > 0 && !stretch.front().interrupted;
    return usable ? SteadySteps{.intervals = stretch, .holds_warm_up = true} : SteadySteps{};
  }
  SteadySteps steady{.intervals = joined_intervals(clean, kLeastTicksInInterval * clock_tick)};
  drop_warm_up(steady.intervals);
  drop_pauses(steady);
  return steady;
}

}  // namespace epochcast::studies
