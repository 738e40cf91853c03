#include "studies/readers/mlperf_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <cmath>

#include "core/traced.hpp"
#include "studies/readers/mlperf_epochs.hpp"
#include "studies/readers/mlperf_events.hpp"
#include "studies/readers/mlperf_progress.hpp"
#include "studies/readers/mlperf_settings.hpp"

namespace epochcast::studies {
namespace {

/// How a run began and ended. Times are in seconds from `run_start`.
struct RunOutline {
  std::optional<double> stop, staging_start, staging_stop;
  Json status;
  std::vector<double> errors, accuracies;
};

RunOutline outline_of_run(std::span<const MlperfEvent> events) {
  RunOutline run;
  for (const MlperfEvent& event : events) {
    const std::string& key = event.key;
    if (key == "staging_start") {
      run.staging_start = run.staging_start.value_or(event.time_s);
    } else if (key == "staging_stop" && run.staging_start) {
      run.staging_stop = run.staging_stop.value_or(event.time_s);
    } else if (key == "run_stop" && event.time_s >= 0 && !run.stop) {
      run.stop = event.time_s;
      run.status = event.value;
    } else if ((key == "eval_error" || key == "eval_accuracy") && event.value.is_number()) {
      (key == "eval_error" ? run.errors : run.accuracies).push_back(event.value.get<double>());
    }
  }
  return run;
}

bool run_converged(const RunOutline& run) {
  constexpr double kCosmoflowTarget = 0.124;  // Only its logs leave the status out.
  if (!run.stop) return false;
  if (!run.status.is_null()) return run.status == "success";
  return std::any_of(run.errors.begin(), run.errors.end(), [](double error) { return error <= kCosmoflowTarget; });
}

/// Instances of weak scaling may start and stop together, so their epochs are part of it.
std::uint64_t run_fingerprint(const MlperfLog& log, const RunOutline& run, bool with_epochs) {
  std::string clock = fmt::format("{} {} ", log.start_ms, run.stop.value_or(0));
  for (const MlperfEvent& event : log.events) {
    if (with_epochs && event.key.starts_with("epoch_")) clock += fmt::format("{} ", event.time_s);
  }
  return stable_hash(clock);
}

/// The median of all values but the first. A lone value is taken as it is.
double steady_median(std::vector<double> values) {
  if (values.size() > 1) values.erase(values.begin());
  return boost::math::statistics::median(values);
}

void put_epoch_times(Json& row, const MlperfEpochs& epochs) {
  if (!epochs.training.empty()) {
    row["first_epoch_s"] = epochs.training.front();
    row["train_epoch_s"] = steady_median(epochs.training);
  }
  if (!epochs.cycles.empty()) {
    row["first_cycle_s"] = epochs.cycles.front();
    row["epoch_cycle_s"] = steady_median(epochs.cycles);
  }
}

/// The figures of a run by the starts and ends of its epochs.
void put_marked_epochs(Json& row, const MlperfEpochs& epochs, const LogPlace& file) {
  if (epochs.training.size() == 1) file.warn("has one whole epoch, so its train_epoch_s includes the warm-up");
  if (epochs.presumed_training) row["presumed_training_s"] = *epochs.presumed_training;
  put_epoch_times(row, epochs);
  if (!epochs.evaluations.empty()) row["eval_s"] = steady_median(epochs.evaluations);
  row["epochs"] = epochs.count;
  row["evals_per_epoch"] = epochs.evals_per_epoch;
}

void put_size_of_marked_epoch(Json& row, const MlperfEpochs& epochs, const MlperfBenchmark& benchmark) {
  if (benchmark.name == "openfold") {
    row["samples_per_epoch"] = epochs.first_number;  // Its epoch_num counts samples.
  } else if (epochs.first_steps >= 1 && row.contains("global_batch")) {
    row["samples_per_epoch"] = epochs.first_steps * row["global_batch"].get<double>();
  } else if (row.contains("train_samples")) {
    row["samples_per_epoch"] = row["train_samples"].get<double>();
  }
}

/// Turns what the marks of a log's epochs and its counters show into the figures of steps and epochs.
class StepFigures {
 public:
  StepFigures(Json& row, const MlperfSizes& sizes, const LogPlace& file)
      : row_(&row),
        file_(&file),
        epoch_samples_(sizes.samples_per_epoch),
        update_(sizes.batch),
        pass_(sizes.batch / sizes.passes) {
    if (pass_ != std::floor(pass_)) {
      file.fail(fmt::format("grad_accumulation: does not divide the {} samples of an update", sizes.batch));
    }
    if (sizes.passes > 1 && pass_ > 0 && row.contains("global_batch"))
      row["global_batch"] = static_cast<Count>(std::min(pass_, static_cast<double>(kLargestCount)));
  }

  void put_by_epochs(const MlperfEpochs& epochs) {
    Json& row = *row_;
    put_marked_epochs(row, epochs, *file_);
    if (epochs.first_steps >= 1 && pass_ > 0 && !file_->stated.has("samples_per_epoch"))
      epoch_samples_ = epochs.first_steps * update_;
    if (epoch_samples_ == 0) return leave_out("step_s", kNoEpochSize);
    row["samples_per_epoch"] = epoch_samples_;
    row["samples"] = epochs.count * epoch_samples_;
    const auto whole = static_cast<double>(epochs.training.size());
    put_step({steady_median(epochs.training) / epoch_samples_, std::max(whole - 1, 1.0) * epoch_samples_});
    if (epochs.cycles.empty() || epochs.evaluations.empty() || pass_ == 0) return;
    // Not every epoch need have an evaluation, so this is a mean.
    const std::span steady = std::span(epochs.cycles).subspan(epochs.cycles.size() > 1 ? 1 : 0);
    row["step_with_eval_s"] = boost::math::statistics::mean(steady.begin(), steady.end()) / epoch_samples_ * pass_;
  }

  /// Without `epoch_is_interval`, an epoch is one pass over the data.
  void put_by_counters(const MlperfProgress& progress, bool epoch_is_interval) {
    Json& row = *row_;
    double epoch = progress.unsized ? 1 : epoch_samples_;
    if (epoch_is_interval && !progress.unsized)
      epoch = file_->stated.number_or("samples_per_epoch", std::round(progress.interval.value_or(0)));
    if (epoch > 0 && progress.training) row["train_epoch_s"] = progress.training->seconds_per_sample * epoch;
    if (epoch > 0 && progress.samples) {
      row["epochs"] = *progress.samples / epoch;
      row["evals_per_epoch"] = static_cast<double>(progress.evaluations) * epoch / *progress.samples;
    }
    if (!progress.evaluation_times.empty()) row["eval_s"] = steady_median(progress.evaluation_times);
    if (progress.evaluates_beside_training) row["evaluates_beside_training"] = true;
    const std::optional<MlperfPace>& shown = progress.training ? progress.training : progress.with_evaluation;
    if (shown && shown->holds_warm_up) file_->warn("has one evaluation, so the time of its steps includes the warm-up");
    explain_gaps(progress);
    if (progress.unsized) return leave_out("step_s", kNoEpochSize);

    if (epoch > 0) row["samples_per_epoch"] = epoch;
    if (progress.samples) row["samples"] = *progress.samples;
    if (progress.training) put_step(*progress.training);
    if (progress.with_evaluation && pass_ > 0)
      row["step_with_eval_s"] = progress.with_evaluation->seconds_per_sample * pass_;
  }

 private:
  static constexpr std::string_view kNoEpochSize =
      "the log counts epochs, and has no train_samples; state samples_per_epoch";

  void put_step(const MlperfPace& pace) {
    if (pass_ == 0) return leave_out("step_s", "the log has no global_batch_size; state global_batch");
    (*row_)["step_s"] = pace.seconds_per_sample * pass_;
    (*row_)["steps"] = std::max(std::round(pace.samples / pass_), 1.0);
  }

  void leave_out(const char* column, std::string_view reason) { (*row_)["left_out"][column] = reason; }

  void explain_gaps(const MlperfProgress& progress) {
    if (progress.evaluations > 0 && progress.evaluation_times.empty()) {
      for (const char* column : {"step_s", "eval_s"})
        leave_out(column, "the log does not mark the start of an evaluation (eval_start)");
    }
    if (!progress.doubt.empty()) {
      for (const char* column : {"samples", "step_s", "step_with_eval_s"}) leave_out(column, progress.doubt);
    }
    if (progress.resumed)
      leave_out("samples", "the log's counter is further on than the run had time for, as after a restart");
  }

  Json* row_;
  const LogPlace* file_;
  double epoch_samples_;
  double update_, pass_;  ///< The samples of an update, and of the row's step. 0 if they are not known.
};

/// Where evaluations count the epochs, they are the better clock: some codes log the end of an epoch when its last
/// step is queued. The marks of epochs are used alone where the counters do not tell.
bool needs_epoch_marks(const MlperfEpochs& epochs, const MlperfProgress& progress) {
  constexpr double kLeastShareOfCycle = 0.5;
  if (epochs.training.empty() || epochs.holds_unmarked_evaluations) return false;
  if (progress.counts_other_than_epochs()) return false;
  // Whole epochs do not tell where in one an evaluation lies.
  const bool placed = !epochs.evaluates_mid_epoch || progress.counts_parts_of_epochs;
  if (placed && progress.training && !progress.training->holds_warm_up) return false;
  if (epochs.begun == 1) return progress.evaluations < 2;
  if (progress.training || !progress.with_evaluation || !progress.samples) return true;
  const double cycle = progress.with_evaluation->seconds_per_sample * *progress.samples / std::max(epochs.count, 1.0);
  return steady_median(epochs.training) >= kLeastShareOfCycle * cycle;
}

void put_steps(Json& row, const MlperfEpochs& epochs, const MlperfProgress& progress, const MlperfSettings& settings,
               const MlperfSizes& sizes, const LogPlace& file) {
  constexpr double kAgreement = 0.03;
  StepFigures figures(row, sizes, file);
  if (needs_epoch_marks(epochs, progress)) return figures.put_by_epochs(epochs);
  figures.put_by_counters(progress, !progress.counts_epochs || settings.benchmark().epoch_is_evaluation_interval);
  if (!progress.counts_epochs || epochs.training.size() < 2 || !row.contains("train_epoch_s")) return;
  const double epoch = row["train_epoch_s"].get<double>();
  if (std::abs(steady_median(epochs.training) - epoch) > kAgreement * epoch) return;
  put_epoch_times(row, epochs);
  row["train_epoch_s"] = epoch;
}

void put_staging(Json& row, const RunOutline& run, const MlperfEpochs& epochs) {
  double timed_staging = 0;
  if (run.staging_start && run.staging_stop) {
    row["staging_s"] = *run.staging_stop - *run.staging_start;
    timed_staging = std::max(*run.staging_stop, 0.0) - std::max(*run.staging_start, 0.0);
    row["staging_timed"] = *run.staging_start >= 0 || timed_staging > 0;
  }
  if (epochs.begun > 0) row["startup_s"] = std::max(epochs.first_start - timed_staging, 0.0);
}

}  // namespace

Json read_mlperf_run(std::string_view text, const LogPlace& file) {
  const MlperfLog log = parse_mlperf_log(text, file);
  const RunOutline run = outline_of_run(log.events);
  const MlperfSettings settings(log.events);
  const MlperfSuite suite = settings.benchmark().suite;
  const MlperfSizes sizes = mlperf_sizes(settings, file.stated);
  const MlperfEpochs epochs = time_mlperf_epochs(log.events, settings);
  const MlperfProgress progress = time_mlperf_progress(log.events, sizes);
  // A benchmark that is not known is of MLPerf Training's kind if it counts something other than epochs.
  const bool training = suite == MlperfSuite::kTraining ||
                        (suite == MlperfSuite::kUnknown && progress.counts_other_than_epochs() && epochs.begun < 2);

  Json row = Json::object();
  row["fingerprint"] = run_fingerprint(log, run, !training);
  row["start_s"] = log.start_ms / 1000;
  row["stop_s"] = log.start_ms / 1000 + run.stop.value_or(0);
  row["converged"] = run_converged(run);
  if (!run.stop) file.warn("run_stop: is missing, so the run counts as not converged");
  const std::vector<double>& quality = run.errors.empty() ? run.accuracies : run.errors;
  if (quality.size() > 1) row["quality"] = Json::array({quality.front(), quality.back()});
  put_mlperf_settings(row, settings);
  if (training) {
    const bool counts_epochs = progress.counts_epochs || needs_epoch_marks(epochs, progress);
    put_mlperf_training_settings(row, settings, counts_epochs, file.stated);
    if (run.stop) row["run_s"] = *run.stop;
  }
  if (training || epochs.begun == 0) {
    put_steps(row, epochs, progress, settings, sizes, file);
  } else {
    put_marked_epochs(row, epochs, file);
    put_size_of_marked_epoch(row, epochs, settings.benchmark());
  }
  put_staging(row, run, epochs);
  return row;
}

}  // namespace epochcast::studies
