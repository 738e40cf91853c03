// The output of the Hugging Face Trainer, and its trainer_state.json. The lines with the loss have no times: those come
// from the progress bar or, failing that, from the total that it prints at the end.

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "core/input/text.hpp"
#include "studies/readers/progress_bars.hpp"
#include "studies/readers/trainer_arguments.hpp"

namespace epochcast::studies {
namespace {

constexpr std::string_view kHfBanner = "***** Running training *****";
constexpr std::size_t kMostHfArguments = 5000;

/// One call of train(). A figure that the log lacks is 0.
struct HfRun {
  explicit HfRun(const LogPlace& file) : bars(file) {}

  ProgressBars bars;
  Count examples = 0;
  Count device_batch = 0;
  Count global_batch = 0;
  Count passes = 0;
  Count steps = 0;
  Count resumed_at = 0;
  double runtime = 0;
  double steps_per_s = 0;
  double samples_per_s = 0;
  std::vector<double> eval_seconds;
  bool trained = false;
};

void note_hf_line(const LogLine& line, HfRun& run) {
  const auto first = [&](Count& figure, std::string_view label) {
    if (figure == 0) figure = count_after(line.text, label).value_or(0);
  };
  if (line.has(" = ")) {
    if (run.device_batch == 0) run.examples = count_after(line.text, "Num examples =").value_or(run.examples);
    first(run.device_batch, "Instantaneous batch size per device =");
    first(run.global_batch, "distributed & accumulation) =");
    first(run.passes, "Gradient Accumulation steps =");
    first(run.steps, "Total optimization steps =");
  }
  first(run.resumed_at, "Continuing training from global step");
  run.bars.read(line);
  run.trained =
      run.trained || line.has("{'loss':") || line.has("'train_runtime':") || (run.steps > 0 && line.has("%|"));
  if (line.has("'eval_") || line.has("Saving model checkpoint")) run.bars.interrupt(line);
  if (run.runtime > 0) return;  // What follows the training is not part of its time.
  if (const double seconds = number_after(line.text, "'eval_runtime':").value_or(0); seconds > 0)
    run.eval_seconds.push_back(seconds);
  run.runtime = number_after(line.text, "'train_runtime':").value_or(0);
  run.steps_per_s = number_after(line.text, "'train_steps_per_second':").value_or(0);
  run.samples_per_s = number_after(line.text, "'train_samples_per_second':").value_or(0);
}

/// Adds the figures under the banner to those of the TrainingArguments.
Json settings_of_hf_run(const HfRun& run, Json settings) {
  if (run.device_batch == 0 || run.passes == 0 || run.global_batch == 0) return settings;
  settings.erase("micro_batch");
  set_batches(settings, run.device_batch, run.passes);
  settings["global_batch"] = run.global_batch;
  const Count devices = run.global_batch / run.device_batch / run.passes;
  if (devices > 0) settings["devices"] = devices;
  if (run.examples > 0) settings["samples_per_epoch"] = run.examples;
  return settings;
}

/// The steps that the total covers. The rates have three decimals, which leaves a slow run's steps per second few
/// digits.
double hf_steps_in_total(const HfRun& run, const LogPlace& file) {
  constexpr double kLeastExactRate = 0.05;
  if (run.steps > 0) return run.steps - run.resumed_at;
  if (run.steps_per_s >= kLeastExactRate) return std::round(run.runtime * run.steps_per_s) - run.resumed_at;
  if (run.samples_per_s == 0 || !file.stated.has("global_batch")) {
    file.fail(
        "its train_steps_per_second is missing or has too few digits. To use its samples per second, add --set "
        "global_batch=N");
  }
  const double batch = file.stated.at("global_batch").number() * file.stated.count_or("grad_accumulation", 1);
  return std::round(run.runtime * run.samples_per_s / batch) - run.resumed_at;
}

TrainerRun run_of_hf_total(const HfRun& run, const LogPlace& file) {
  const double steps = hf_steps_in_total(run, file);
  const double seconds = run.runtime - std::accumulate(run.eval_seconds.begin(), run.eval_seconds.end(), 0.0);
  if (steps <= 0 || seconds <= 0) file.fail("train_runtime: leaves no steps, or no time besides the evaluations");
  file.warn(
      "step_s is train_runtime, less the evaluations, over the steps. It includes checkpoints, and is "
      "wrong for a run that was resumed or stopped early; the progress bar or the TensorBoard files are better");
  return {.stretches = {{{.steps = steps, .seconds = seconds}}}};
}

void append_hf_runs(const HfRun& run, const Json& settings, const LogPlace& file, std::vector<TrainerRun>& runs) {
  std::vector<TrainerRun> timed = run.bars.runs_of_one_bar(run.steps, run.runtime);
  if (timed.empty() && run.runtime > 0) timed.push_back(run_of_hf_total(run, file));
  for (TrainerRun& each : timed) {
    each.settings = settings;
    each.eval_seconds = &each == &timed.front() ? run.eval_seconds : std::vector<double>();
    runs.push_back(std::move(each));
  }
  file.limit(runs.size(), kMostLogRows, "runs");
}

HfRun hf_run_of_state(std::string_view text, const LogPlace& file) {
  constexpr std::size_t kLargestStateBytes = std::size_t{64} << 20U;
  file.limit(text.size(), kLargestStateBytes, "bytes of trainer state");
  // It is searched as text, since Python writes a loss that is not a number as NaN, which is not JSON.
  HfRun run(file);
  run.steps = count_after(text, "\"global_step\":").value_or(0);
  run.runtime = number_after(text.substr(std::min(text.rfind("\"train_runtime\""), text.size())), ":").value_or(0);
  constexpr std::string_view kEvaluation = "\"eval_runtime\":";
  const std::string_view training = text.substr(0, text.rfind("\"train_runtime\""));
  for (std::size_t at = training.find(kEvaluation); at != std::string_view::npos;
       at = training.find(kEvaluation, at + 1)) {
    if (const double seconds = number_after(training.substr(at), kEvaluation).value_or(0); seconds > 0)
      run.eval_seconds.push_back(seconds);
  }
  return run;
}

bool is_hf_state(std::string_view text) { return trim(text).starts_with('{') && mentions(text, "\"log_history\":"); }

std::vector<TrainerRun> runs_of_hf_output(std::string_view text, const LogPlace& file) {
  std::vector<TrainerRun> runs;
  TrainerArguments arguments;
  Json stated_before_run;
  HfRun run(file);
  const auto end_run = [&] {
    append_hf_runs(run,
                   settings_of_hf_run(run, stated_before_run.is_null() ? hf_settings(arguments) : stated_before_run),
                   file, runs);
    run = HfRun(file);
  };
  for (LogLines lines(text); const LogLine* line = lines.next();) {
    // Every rank may print the banner. Without one, a second run shows by a loss after the first one's total.
    const bool starts_again = run.runtime > 0 && line->has("{'loss':");
    if ((line->has(kHfBanner) && run.trained) || starts_again) end_run();
    if (line->has(kHfBanner)) stated_before_run = hf_settings(arguments);
    // TrainingArguments prints one "name=value," to a line.
    const std::size_t equals = line->text.find('=');
    if (line->words.size() == 1 && equals != std::string_view::npos && line->text.ends_with(',') &&
        arguments.size() < kMostHfArguments) {
      arguments[std::string(line->text.substr(0, equals))] =
          line->text.substr(equals + 1, line->text.size() - equals - 2);
    }
    note_hf_line(*line, run);
  }
  end_run();
  return runs;
}

std::vector<Json> read_hf_trainer(std::string_view text, const LogPlace& file) {
  std::vector<TrainerRun> runs;
  if (is_hf_state(text)) {
    append_hf_runs(hf_run_of_state(text, file), Json::object(), file, runs);
  } else {
    runs = runs_of_hf_output(text, file);
  }
  if (runs.empty()) {
    file.fail(
        "has no times in it: the Trainer logs its losses without any, and there is no progress bar or final "
        "train_runtime. Read the job's standard error, which has the bar, or its TensorBoard files");
  }
  return rows_of_runs(runs, file.path, file);
}

}  // namespace

LogFormat hf_trainer_format() {
  const auto matches = [](std::string_view text) {
    return is_hf_state(text) || mentions(text, "'train_runtime':") ||
           (mentions(text, "{'loss':") && mentions(text, "'epoch':")) ||
           (mentions(text, kHfBanner) && mentions(text, "Total optimization steps"));
  };
  return {"the Hugging Face Trainer", matches, read_hf_trainer};
}

}  // namespace epochcast::studies
