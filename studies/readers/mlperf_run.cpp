#include "studies/readers/mlperf_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <cmath>
#include <map>

#include "core/traced.hpp"
#include "studies/readers/log_text.hpp"
#include "studies/readers/mlperf_events.hpp"

namespace epochcast::studies {
namespace {

using MaybeTime = std::optional<double>;

/// Times are in seconds from `run_start`.
struct LoggedEpoch {
  double number, start;
  MaybeTime stop, eval_start;
  std::optional<double> first_step, last_step;
  double paused = 0;  ///< Evaluations and checkpoints that began and ended inside it.
};

/// A run's events, paired into spans.
struct LoggedRun {
  double start_ms = 0;
  MaybeTime stop, staging_start, staging_stop;
  Json status;
  std::vector<LoggedEpoch> epochs;
  std::vector<double> evaluations;   ///< Their lengths.
  std::size_t evaluated_epochs = 0;  ///< Up to the last one with a result.
  std::vector<double> errors, accuracies;
  std::map<std::string, Json> settings;  ///< The first value of every other key.

  [[nodiscard]] std::optional<Count> setting(const std::string& key) const {
    const auto found = settings.find(key);
    if (found == settings.end()) return std::nullopt;
    return parse_count(found->second.is_string() ? found->second.get<std::string>() : found->second.dump());
  }
  [[nodiscard]] std::string label(const std::string& key) const {
    const auto found = settings.find(key);
    return found != settings.end() && found->second.is_string() ? found->second.get<std::string>() : "";
  }
};

/// Events are paired by `epoch_num`, since an evaluation on other devices overlaps the next epoch.
class SpanPairer {
 public:
  explicit SpanPairer(double start_ms) { run_.start_ms = start_ms; }

  void add(const MlperfEvent& event) {
    const double time = (event.time_ms - run_.start_ms) / 1000;
    const std::string& key = event.key;
    if (key == "staging_start") {
      run_.staging_start = run_.staging_start.value_or(time);
    } else if (key == "staging_stop" && run_.staging_start) {
      run_.staging_stop = run_.staging_stop.value_or(time);
    } else if (key == "run_stop" && time >= 0 && !run_.stop) {
      run_.stop = time;
      run_.status = event.value;
    } else if (time >= 0 && (key == "epoch_start" || key == "epoch_stop")) {
      add_epoch(event, time);
    } else if (time >= 0 && (key == "eval_start" || key == "eval_stop" || key == "save_start" || key == "save_stop")) {
      add_pause(event, time);
    } else if ((key == "eval_error" || key == "eval_accuracy") && event.value.is_number()) {
      (key == "eval_error" ? run_.errors : run_.accuracies).push_back(event.value.get<double>());
      note_result(epoch_of(event));
    } else {
      run_.settings.try_emplace(key, event.value);
    }
  }
  LoggedRun take() { return std::move(run_); }

 private:
  LoggedEpoch* epoch_of(const MlperfEvent& event) {
    if (!event.epoch) return run_.epochs.empty() ? nullptr : &run_.epochs.back();
    const auto found = index_.find(*event.epoch);
    return found == index_.end() ? nullptr : &run_.epochs[found->second];
  }

  void note_result(const LoggedEpoch* epoch) {
    if (epoch != nullptr) run_.evaluated_epochs = epoch - run_.epochs.data() + 1;
  }

  void add_epoch(const MlperfEvent& event, double time) {
    if (event.key == "epoch_start") {
      const double number = event.epoch.value_or(static_cast<double>(run_.epochs.size()));
      if (index_.try_emplace(number, run_.epochs.size()).second) {
        run_.epochs.push_back({.number = number, .start = time, .first_step = event.step});
      }
    } else if (LoggedEpoch* epoch = epoch_of(event); epoch != nullptr && !epoch->stop) {
      epoch->stop = time;
      epoch->last_step = event.step;
    }
  }

  void add_pause(const MlperfEvent& event, double time) {
    const bool evaluation = event.key.starts_with("eval");
    const std::pair which{evaluation, event.epoch};
    LoggedEpoch* epoch = epoch_of(event);
    if (event.key.ends_with("start")) {
      open_.try_emplace(which, time);
      if (evaluation && epoch != nullptr && !epoch->eval_start) epoch->eval_start = time;
    } else if (const auto begun = open_.extract(which)) {
      const double length = time - begun.mapped();
      if (epoch != nullptr && !epoch->stop) epoch->paused += length;
      if (!evaluation) return;
      run_.evaluations.push_back(length);
      note_result(epoch);
    }
  }

  LoggedRun run_;
  std::map<double, std::size_t> index_;
  std::map<std::pair<bool, std::optional<double>>, double> open_;
};

/// The first value apart, and the median of the others. A lone value serves as both.
void put_first_and_steady(Json& row, const char* first, const char* steady, std::vector<double> values) {
  if (values.empty()) return;
  if (first != nullptr) row[first] = values.front();
  if (values.size() > 1) values.erase(values.begin());
  row[steady] = boost::math::statistics::median(values);
}

/// The v0.7 DeepCAM code evaluates every so many steps, and so stops in the middle of an epoch.
bool evaluates_mid_epoch(const LoggedRun& run) {
  return run.label("submission_benchmark") == "deepcam" && !run.settings.contains("gradient_accumulation_frequency");
}

void put_epoch_times(Json& row, const LoggedRun& run, const LogPlace& file) {
  const bool mid_epoch = evaluates_mid_epoch(run);
  std::vector<double> training;
  std::vector<double> cycles;
  for (const LoggedEpoch& epoch : run.epochs) {
    const bool last = &epoch == &run.epochs.back();
    if (!last) cycles.push_back((&epoch + 1)->start - epoch.start);
    if (mid_epoch) {
      if (epoch.stop && !last) training.push_back(*epoch.stop - epoch.start - epoch.paused);
    } else if (epoch.eval_start || epoch.stop) {
      // An evaluation lies inside the epoch or after it, so training ends with whichever comes first.
      training.push_back(std::min(epoch.eval_start.value_or(HUGE_VAL), epoch.stop.value_or(HUGE_VAL)) - epoch.start);
    }
  }
  if (training.size() == 1) file.warn("has one whole epoch, so its train_epoch_s includes the warm-up");
  put_first_and_steady(row, "first_epoch_s", "train_epoch_s", training);
  put_first_and_steady(row, "first_cycle_s", "epoch_cycle_s", cycles);
  put_first_and_steady(row, nullptr, "eval_s", run.evaluations);
}

void put_epoch_counts(Json& row, const LoggedRun& run) {
  if (run.epochs.empty()) return;
  const LoggedEpoch& first = run.epochs.front();
  const double steps = first.first_step && first.last_step ? *first.last_step - *first.first_step : 0;
  auto epochs = static_cast<double>(run.evaluated_epochs > 0 ? run.evaluated_epochs : run.epochs.size());
  auto evaluations = static_cast<double>(run.evaluations.size());
  if (evaluates_mid_epoch(run) && steps >= 1 && run.epochs.back().last_step >= 1) {
    epochs = *run.epochs.back().last_step / steps;
  } else {
    evaluations = std::min(evaluations, epochs);  // One may precede the first epoch.
  }
  row["epochs"] = epochs;
  row["evals_per_epoch"] = evaluations / epochs;
  if (run.label("submission_benchmark") == "openfold") {
    row["samples_per_epoch"] = first.number;  // Its epoch_num counts samples.
  } else if (steps >= 1 && row.contains("global_batch")) {
    row["samples_per_epoch"] = steps * row["global_batch"].get<double>();
  } else if (row.contains("train_samples")) {
    row["samples_per_epoch"] = row["train_samples"].get<double>();
  }
}

void put_settings(Json& row, const LoggedRun& run) {
  constexpr auto kCounts = std::to_array<std::pair<const char*, const char*>>({
      {"number_of_nodes", "nodes"},
      {"number_of_ranks", "ranks"},
      {"accelerators_per_node", "devices_per_node"},
      {"global_batch_size", "global_batch"},
      {"batchnorm_group_size", "batchnorm_group"},
      {"gradient_accumulation_frequency", "grad_accumulation"},
      {"gradient_accumulation_steps", "grad_accumulation"},
      {"train_samples", "train_samples"},
      {"eval_samples", "eval_samples"},
  });
  for (const auto& [key, column] : kCounts) {
    if (const auto count = run.setting(key)) row[column] = *count;
  }
  const std::string benchmark = run.label("submission_benchmark");
  if (!benchmark.empty()) row["workload"] = benchmark == "oc20" ? "opencatalyst" : benchmark;
  if (const std::string division = run.label("submission_division"); !division.empty()) row["division"] = division;
}

bool run_converged(const LoggedRun& run) {
  constexpr double kCosmoflowTarget = 0.124;  // Only its logs leave the status out.
  if (!run.stop) return false;
  if (!run.status.is_null()) return run.status == "success";
  return std::any_of(run.errors.begin(), run.errors.end(), [](double error) { return error <= kCosmoflowTarget; });
}

}  // namespace

Json read_mlperf_run(std::string_view text, const LogPlace& file) {
  const std::vector<MlperfEvent> events = parse_mlperf_events(text, file);
  SpanPairer pairer(
      std::find_if(events.begin(), events.end(), [](const MlperfEvent& e) { return e.key == "run_start"; })->time_ms);
  std::string clock;
  for (const MlperfEvent& event : events) {
    pairer.add(event);
    if (event.key.starts_with("run_") || event.key.starts_with("epoch_")) clock += fmt::format("{} ", event.time_ms);
  }
  const LoggedRun run = pairer.take();

  Json row = Json::object();
  row["fingerprint"] = stable_hash(clock);
  row["start_s"] = run.start_ms / 1000;
  row["stop_s"] = run.start_ms / 1000 + run.stop.value_or(0);
  row["converged"] = run_converged(run);
  if (!run.stop) file.warn("run_stop: is missing, so the run counts as not converged");
  const std::vector<double>& quality = run.errors.empty() ? run.accuracies : run.errors;
  if (quality.size() > 1) row["quality"] = Json::array({quality.front(), quality.back()});
  put_settings(row, run);
  put_epoch_times(row, run, file);
  put_epoch_counts(row, run);

  double timed_staging = 0;
  if (run.staging_start && run.staging_stop) {
    row["staging_s"] = *run.staging_stop - *run.staging_start;
    timed_staging = std::max(*run.staging_stop, 0.0) - std::max(*run.staging_start, 0.0);
    row["staging_timed"] = *run.staging_start >= 0 || timed_staging > 0;
  }
  if (!run.epochs.empty()) row["startup_s"] = std::max(run.epochs.front().start - timed_staging, 0.0);
  return row;
}

}  // namespace epochcast::studies
