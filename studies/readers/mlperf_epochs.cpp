#include "studies/readers/mlperf_epochs.hpp"

#include <algorithm>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <cmath>
#include <map>

namespace epochcast::studies {
namespace {

/// Times are in seconds from `run_start`.
struct LoggedEpoch {
  double number, start;
  std::optional<double> stop, eval_start;
  std::optional<double> first_step, last_step;
  std::optional<double> evaluated_step;  ///< At its first evaluation.
  double busy_until = 0;                 ///< The last that is logged of its evaluations and checkpoints.
  double paused = 0;                     ///< Evaluations and checkpoints that began and ended inside it.
  int evaluations = 0;                   ///< Those that began and ended inside it.
  bool holds_result = false;
};

/// A run's events, paired into spans.
struct PairedEpochs {
  std::vector<LoggedEpoch> epochs;
  std::vector<double> evaluations;   ///< Their lengths.
  std::size_t evaluated_epochs = 0;  ///< Up to the last one with a result.
};

/// Events are paired by `epoch_num`, since an evaluation on other devices overlaps the next epoch.
class EpochPairer {
 public:
  void add(const MlperfEvent& event) {
    const std::string& key = event.key;
    if (event.time_s < 0) return;
    if (key == "epoch_start" || key == "epoch_stop") {
      add_epoch(event);
    } else if (key == "eval_start" || key == "eval_stop" || key == "save_start" || key == "save_stop") {
      add_pause(event);
    } else if ((key == "eval_error" || key == "eval_accuracy") && event.value.is_number()) {
      add_result(event);
    }
  }
  PairedEpochs take() { return std::move(run_); }

 private:
  LoggedEpoch* numbered(std::optional<double> number) {
    if (!number) return run_.epochs.empty() ? nullptr : &run_.epochs.back();
    const auto found = index_.find(*number);
    return found == index_.end() ? nullptr : &run_.epochs[found->second];
  }

  /// An evaluation may also be numbered by how far the running epoch has come, such as 1.5.
  LoggedEpoch* epoch_around(const MlperfEvent& event) {
    const std::optional<double> number = event.counters.epoch_num;
    if (LoggedEpoch* epoch = numbered(number); epoch != nullptr || !number) return epoch;
    if (run_.epochs.empty() || run_.epochs.back().stop) return nullptr;
    return *number > run_.epochs.back().number || *number != std::floor(*number) ? &run_.epochs.back() : nullptr;
  }

  void note_evaluation(LoggedEpoch& epoch, const MlperfEvent& event) {
    run_.evaluated_epochs = &epoch - run_.epochs.data() + 1;
    if (!epoch.evaluated_step) epoch.evaluated_step = event.counters.step_num;
  }

  void add_result(const MlperfEvent& event) {
    LoggedEpoch* epoch = epoch_around(event);
    if (epoch == nullptr) return;
    note_evaluation(*epoch, event);
    epoch->busy_until = event.time_s;
    epoch->holds_result = epoch->holds_result || !epoch->stop;
  }

  void add_epoch(const MlperfEvent& event) {
    const MlperfCounters& counters = event.counters;
    if (event.key == "epoch_start") {
      const double number = counters.epoch_num.value_or(static_cast<double>(run_.epochs.size()));
      if (index_.try_emplace(number, run_.epochs.size()).second) {
        run_.epochs.push_back({.number = number, .start = event.time_s, .first_step = counters.step_num});
      }
    } else if (LoggedEpoch* epoch = numbered(counters.epoch_num); epoch != nullptr && !epoch->stop) {
      epoch->stop = event.time_s;
      epoch->last_step = counters.step_num;
    }
  }

  void add_pause(const MlperfEvent& event) {
    const bool evaluation = event.key.starts_with("eval");
    const std::pair which{evaluation, event.counters.epoch_num};
    LoggedEpoch* epoch = epoch_around(event);
    if (event.key.ends_with("start")) {
      open_.try_emplace(which, event.time_s);
      if (evaluation && epoch != nullptr && !epoch->eval_start) epoch->eval_start = event.time_s;
    } else if (const auto begun = open_.extract(which)) {
      const double length = event.time_s - begun.mapped();
      if (evaluation) run_.evaluations.push_back(length);
      if (epoch == nullptr) return;
      if (evaluation) note_evaluation(*epoch, event);
      epoch->busy_until = event.time_s;
      if (epoch->stop || begun.mapped() < epoch->start) return;
      epoch->paused += length;
      if (evaluation) ++epoch->evaluations;
    }
  }

  PairedEpochs run_;
  std::map<double, std::size_t> index_;
  std::map<std::pair<bool, std::optional<double>>, double> open_;
};

/// Whether the log shows that training goes on after an evaluation in the same epoch.
bool shows_mid_epoch_evaluations(std::span<const LoggedEpoch> epochs, const MlperfSettings& settings) {
  // The v0.7 DeepCAM code evaluates every so many steps, though a run may get through most epochs without.
  if (settings.benchmark().name == "deepcam" && settings.times_logged("gradient_accumulation_frequency") == 0)
    return true;
  const auto evaluated = std::ranges::count_if(epochs, [](const LoggedEpoch& epoch) { return epoch.evaluations > 0; });
  const auto interrupted = std::ranges::count_if(epochs, [](const LoggedEpoch& epoch) {
    // Some codes log the step before, or after, the last one.
    const bool steps_follow = epoch.evaluated_step && epoch.last_step && *epoch.evaluated_step + 1 < *epoch.last_step;
    return epoch.evaluations > 1 || (epoch.evaluations == 1 && steps_follow);
  });
  // One epoch alone may have an extra evaluation, before the first step or after the last.
  return interrupted > 1 || (interrupted == 1 && evaluated < 3);
}

/// The usual time from an epoch's evaluation to its end, if that is too long for winding the evaluation up.
std::optional<double> time_after_evaluation(std::span<const LoggedEpoch> epochs) {
  constexpr double kLongestWindingUp = 0.2;  // Of the training before the evaluation.
  std::vector<double> before;
  std::vector<double> after;
  for (std::size_t i = 0; i < epochs.size(); ++i) {
    const LoggedEpoch& epoch = epochs[i];
    if (!epoch.eval_start || !epoch.stop || epoch.evaluations == 0) continue;
    before.push_back(*epoch.eval_start - epoch.start);
    after.push_back(std::min(*epoch.stop, i + 1 < epochs.size() ? epochs[i + 1].start : HUGE_VAL) - epoch.busy_until);
  }
  if (after.empty()) return std::nullopt;
  const double usual = boost::math::statistics::median(after);
  return usual > kLongestWindingUp * boost::math::statistics::median(before) ? std::optional(usual) : std::nullopt;
}

/// Training ends with the epoch's evaluation, which lies inside the epoch or after it.
void time_epochs_up_to_evaluation(const PairedEpochs& run, MlperfEpochs& timed) {
  for (const LoggedEpoch& epoch : run.epochs) {
    if (!epoch.eval_start && !epoch.stop) continue;
    timed.training.push_back(std::min(epoch.eval_start.value_or(HUGE_VAL), epoch.stop.value_or(HUGE_VAL)) -
                             epoch.start);
  }
  timed.count = static_cast<double>(run.evaluated_epochs > 0 ? run.evaluated_epochs : run.epochs.size());
  // One evaluation may precede the first epoch.
  timed.evals_per_epoch = std::min(static_cast<double>(run.evaluations.size()), timed.count) / timed.count;
}

/// Training is all but the pauses. The run may end with any evaluation, so the last epoch may be a part of one.
void time_epochs_around_pauses(const PairedEpochs& run, MlperfEpochs& timed) {
  constexpr double kNearlyWhole = 0.95;
  const LoggedEpoch& last = run.epochs.back();
  for (const LoggedEpoch& epoch : std::span(run.epochs).first(run.epochs.size() - 1)) {
    if (epoch.stop) timed.training.push_back(std::max(*epoch.stop - epoch.start - epoch.paused, 0.0));
  }
  timed.count = static_cast<double>(run.epochs.size());
  if (timed.first_steps >= 1 && last.last_step >= 1) {
    timed.count = last.last_step.value_or(0) / timed.first_steps;
  } else {
    const double training = std::max(last.stop.value_or(last.busy_until) - last.start - last.paused, 0.0);
    const double before = timed.training.empty() ? 0 : timed.training.back();
    // The first epoch is slow, so beside it the evaluations are the better measure.
    const bool as_first =
        run.epochs.size() == 2 && last.evaluations > 1 && last.evaluations == run.epochs[0].evaluations;
    if (training < kNearlyWhole * before && !as_first) {
      timed.count -= 1 - training / before;
    } else if (last.stop && before > 0) {
      timed.training.push_back(training);
    }
  }
  timed.evals_per_epoch = static_cast<double>(run.evaluations.size()) / timed.count;
}

}  // namespace

MlperfEpochs time_mlperf_epochs(std::span<const MlperfEvent> events, const MlperfSettings& settings) {
  EpochPairer pairer;
  for (const MlperfEvent& event : events) pairer.add(event);
  const PairedEpochs run = pairer.take();
  MlperfEpochs timed{.begun = run.epochs.size(), .evaluations = run.evaluations};
  if (run.epochs.empty()) return timed;

  const LoggedEpoch& first = run.epochs.front();
  timed.first_number = first.number;
  timed.first_start = first.start;
  if (first.first_step && first.last_step) timed.first_steps = *first.last_step - *first.first_step;
  for (std::size_t i = 1; i < run.epochs.size(); ++i)
    timed.cycles.push_back(run.epochs[i].start - run.epochs[i - 1].start);
  const auto unmarked = std::ranges::count_if(run.epochs, [](const LoggedEpoch& epoch) { return epoch.holds_result; });
  timed.holds_unmarked_evaluations = run.evaluations.empty() && 2 * static_cast<std::size_t>(unmarked) >= timed.begun;

  timed.evaluates_mid_epoch = shows_mid_epoch_evaluations(run.epochs, settings);
  if (!timed.evaluates_mid_epoch) {
    timed.presumed_training = time_after_evaluation(run.epochs);
    timed.evaluates_mid_epoch = timed.presumed_training.has_value();
  }
  (timed.evaluates_mid_epoch ? time_epochs_around_pauses : time_epochs_up_to_evaluation)(run, timed);
  return timed;
}

}  // namespace epochcast::studies
