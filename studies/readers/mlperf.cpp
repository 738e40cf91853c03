// A folder of MLPerf logs, one for each run, as one row of the runs table.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <cmath>
#include <filesystem>
#include <map>
#include <numeric>

#include "models/run/scoring.hpp"
#include "studies/readers/log_text.hpp"
#include "studies/readers/mlperf_events.hpp"
#include "studies/readers/mlperf_run.hpp"

namespace epochcast::studies {
namespace {

namespace statistics = boost::math::statistics;

std::vector<double> column_of_runs(std::span<const Json> runs, const char* key) {
  std::vector<double> values;
  for (const Json& run : runs) {
    if (run.contains(key)) values.push_back(run[key].get<double>());
  }
  return values;
}

void put_median(Json& row, std::span<const Json> runs, const char* key) {
  std::vector<double> values = column_of_runs(runs, key);
  if (!values.empty()) row[key] = statistics::median(values);
}

/// The value on which the runs agree, or null if none has it.
Json common_setting(std::span<const Json> runs, const char* key, const LogPlace& folder) {
  Json common;
  for (const Json& run : runs) {
    if (!run.contains(key)) continue;
    if (!common.is_null() && common != run[key]) {
      folder.fail(fmt::format("{}: is {} in one log and {} in another; give each configuration a folder of its own",
                              key, common.dump(), run[key].dump()));
    }
    common = run[key];
  }
  return common;
}

/// Whether any run has this flag set.
bool any_run(std::span<const Json> runs, const char* flag) {
  return std::ranges::any_of(runs, [&](const Json& run) { return run.value(flag, false); });
}

std::filesystem::path full_folder_path(const LogPlace& folder) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(folder.path, ignored), ignored);
}

Count count_instances(std::span<const Json> runs, const LogPlace& folder) {
  if (const auto stated = folder.stated.find("instances")) return stated->count();
  const std::filesystem::path path = full_folder_path(folder);
  if (std::find(path.begin(), path.end(), "weak") == path.end()) return 1;
  folder.warn(
      fmt::format("instances: taken as {}, one for each log, because it lies in a folder named weak", runs.size()));
  return static_cast<Count>(runs.size());
}

/// Nodes and devices of one instance. Under weak scaling, some codes log those of the whole job.
void put_layout(Json& row, std::span<const Json> runs, Count instances, const LogPlace& folder) {
  const auto logged = [&](const char* key) {
    const Json value = common_setting(runs, key, folder);
    return value.is_null() ? 0 : Input(Json{{key, value}}, folder.path).at(key).count(1, 1'000'000'000);
  };
  Count nodes = logged("nodes");
  const Count per_node = std::max<Count>(logged("devices_per_node"), 1);
  Count devices = logged("ranks") > 0 ? logged("ranks") : nodes * per_node;
  // MLPerf Training's nodes come without the devices in one.
  const bool training = any_run(runs, "training");
  if (training && logged("ranks") == 0 && logged("devices_per_node") == 0) devices = 0;
  if (instances > 1 && nodes > 0 && devices > 0 && !(folder.stated.has("nodes") && folder.stated.has("devices"))) {
    if (devices > row.value("global_batch", devices) && devices % instances == 0) devices /= instances;
    nodes = std::min(nodes, (devices + per_node - 1) / per_node);
    folder.warn(
        fmt::format("nodes, devices: taken as {} and {} for each instance; logs of weak scaling may count the "
                    "whole job, so state both",
                    nodes, devices));
  }
  if (nodes > 0) row["nodes"] = nodes;
  if (devices > 0) row["devices"] = devices;
  row["instances"] = instances;

  const Input& stated = folder.stated;
  const Count replicas = (stated.count_or("devices", devices) - stated.count_or("eval_devices", 0, 0)) /
                         stated.count_or("model_parallel", 1);
  const Count batch = stated.count_or("global_batch", row.value("global_batch", Count{0}));
  // The models whose logs count samples or tokens may be divided in ways that the log does not show.
  if (replicas <= 0 || batch <= 0 || batch % replicas != 0 || (training && !any_run(runs, "counts_epochs"))) return;
  row["local_batch"] = batch / replicas;
  const Count passes = runs.front().value("passes", Count{1});
  if (passes > 1 && batch / replicas % passes == 0 && !stated.has("grad_accumulation"))
    row["micro_batch"] = batch / replicas / passes;
}

/// What a log of MLPerf Training omits, and a scenario would otherwise take a default for.
void ask_for_omitted_settings(const Json& row, std::span<const Json> runs, const LogPlace& folder) {
  const auto known = [&](const char* key) { return row.contains(key) || folder.stated.has(key); };
  if (!known("nodes") && !known("devices")) {
    folder.warn("nodes, devices: the log does not show them; state them in run.json or with --set");
  } else if (any_run(runs, "nodes_in_doubt") && !folder.stated.has("nodes") && !known("devices")) {
    folder.warn(
        fmt::format("nodes: taken as {}, the number that submission_platform starts with; state nodes or devices "
                    "to confirm it",
                    row.value("nodes", Count{0})));
  }
  if (row.contains("division") && !known("precision") && !known("stack")) {
    folder.warn(
        "precision, stack: the log shows neither, and a submission is far faster than the defaults; state them in "
        "run.json or with --set");
  }
  if (any_run(runs, "evaluates_beside_training") && !known("eval_devices"))
    folder.warn("eval_devices: the evaluations run beside the training, so state how many devices they have");

  if (!any_run(runs, "transformer") ||
      std::ranges::any_of(std::array{"tensor_parallel", "pipeline_parallel", "context_parallel", "sharding"}, known))
    return;
  // Each replica takes a sample or more in each pass.
  const Count passes = runs.front().value("passes", Count{1});
  const Count replicas = row.value("global_batch", kLargestCount) / passes;
  const Count devices = folder.stated.count_or("devices", row.value("devices", Count{0}));
  if (devices > 0 ? devices > replicas : passes > 1) {
    folder.warn(
        fmt::format("tensor_parallel, pipeline_parallel, context_parallel: the log has room for {} replicas at "
                    "most, and does not show how devices divide one; state them",
                    replicas));
  }
}

/// One warning for each reason why figures are missing from every run.
void explain_missing_figures(const Json& row, std::span<const Json> runs, const LogPlace& folder) {
  std::map<std::string, std::vector<std::string_view>> columns_by_reason;
  for (const char* column : {"samples", "step_s", "step_with_eval_s", "eval_s"}) {
    const Json::json_pointer reason(fmt::format("/left_out/{}", column));
    const auto run = std::ranges::find_if(runs, [&](const Json& each) { return each.contains(reason); });
    if (!row.contains(column) && run != runs.end())
      columns_by_reason[run->at(reason).get<std::string>()].push_back(column);
  }
  for (const auto& [reason, columns] : columns_by_reason)
    folder.warn(fmt::format("{}: left out, because {}", fmt::join(columns, ", "), reason));
}

/// Two labels that logs get wrong, and that the folder or the data set gives away.
void correct_labels(Json& row, const LogPlace& folder) {
  constexpr Count kCosmoflowSamplesInV07 = 262144;
  if (row.value("workload", "") == "cosmoflow" && row.value("train_samples", Count{0}) == kCosmoflowSamplesInV07 &&
      !folder.stated.has("workload")) {
    row["workload"] = "cosmoflow-k2";
    folder.warn("workload: taken as cosmoflow-k2, the network that went with this data set (v0.7)");
  }
  const std::filesystem::path path = full_folder_path(folder);
  std::vector<std::string> words;
  boost::split(words, (path.parent_path().filename() / path.filename()).string(), boost::is_any_of("/_-"));
  if (row.value("division", "") == "closed" && std::find(words.begin(), words.end(), "open") != words.end() &&
      !folder.stated.has("division")) {
    row["division"] = "open";
    folder.warn("division: the log says closed; taken as open from the folder's name");
  }
}

void put_convergence(Json& row, std::span<const Json> runs, const LogPlace& folder) {
  std::vector<Json> converged;
  std::copy_if(runs.begin(), runs.end(), std::back_inserter(converged),
               [](const Json& run) { return run["converged"] == true; });
  const std::vector<double> epochs = column_of_runs(converged, "epochs");
  if (epochs.empty()) return;
  row["epochs"] = statistics::mean(epochs);
  if (epochs.size() < 2) return;
  const Json quality = converged.front().value("quality", Json());
  const auto same = [&](const Json& run) { return run.contains("quality") && run["quality"] == quality; };
  if (std::all_of(converged.begin(), converged.end(), same)) {
    folder.warn("epochs_sd: left out, because every run logs the same errors, as with one seed");
  } else {
    row["epochs_sd"] = std::sqrt(statistics::sample_variance(epochs));
  }
}

/// The runs less those of the fastest and slowest that a benchmark leaves unscored, beyond the usual one of each.
std::vector<Json> without_further_extremes(std::span<const Json> all) {
  std::vector<Json> runs(all.begin(), all.end());
  const auto unscored = runs.front().value("unscored_runs", std::size_t{1});
  if (unscored == 1 || runs.size() < 10 * unscored) return runs;
  std::ranges::stable_sort(
      runs, {}, [](const Json& run) { return run["converged"] == true ? run.value("run_s", 0.0) : HUGE_VAL; });
  return {runs.begin() + (unscored - 1), runs.end() - (unscored - 1)};
}

void put_step_times(Json& row, std::span<const Json> runs) {
  for (const char* key : {"run_s", "samples", "step_s", "step_with_eval_s"}) put_median(row, runs, key);
  const std::vector<double> steps = column_of_runs(runs, "steps");
  if (!steps.empty()) row["steps"] = std::accumulate(steps.begin(), steps.end(), 0.0);
}

void put_times(Json& row, std::span<const Json> runs, bool weak, const LogPlace& folder) {
  const std::vector<Json> candidates = without_further_extremes(runs);
  std::vector<ClockedRun> clocked;
  clocked.reserve(candidates.size());
  for (const Json& run : candidates) {
    clocked.push_back(
        {Seconds(run["start_s"].get<double>()), Seconds(run["stop_s"].get<double>()), run["converged"] == true});
  }
  const std::optional<Score> score = weak ? weak_scaling_score(clocked) : strong_scaling_score(clocked);
  std::vector<Json> scored;
  if (score) {
    for (const std::size_t i : score->scored) scored.push_back(candidates[i]);
  }
  const std::vector<double> staging = column_of_runs(score ? scored : runs, "staging_s");
  if (!staging.empty()) row["staging_s"] = statistics::mean(staging);
  for (const char* key : {"startup_s", "first_epoch_s", "train_epoch_s"}) put_median(row, runs, key);
  const std::vector<double> epoch = column_of_runs(runs, "train_epoch_s");
  if (epoch.size() > 1 && statistics::mean(epoch) > 0) {
    row["train_epoch_cv"] = std::sqrt(statistics::sample_variance(epoch)) / statistics::mean(epoch);
  }
  for (const char* key : {"eval_s", "first_cycle_s", "epoch_cycle_s"}) put_median(row, runs, key);
  if (!score) {
    folder.warn("time_to_train_s: left out, because too few of the runs converged");
    return;
  }
  row["time_to_train_s"] = score->time_to_train.value();
  if (weak && scored.size() < runs.size())
    folder.warn("time_to_train_s: leaves out the instances that did not converge");
}

Json pool_mlperf_runs(std::span<const Json> runs, const LogPlace& folder) {
  Json row = Json::object();
  row["id"] = full_folder_path(folder).filename().string();
  for (const char* key :
       {"workload", "division", "global_batch", "batchnorm_group", "grad_accumulation", "train_samples", "eval_samples",
        "sequence_length", "workload.transformer.vocabulary", "precision", "tensor_parallel", "pipeline_parallel",
        "context_parallel", "expert_parallel", "micro_batch"}) {
    if (Json value = common_setting(runs, key, folder); !value.is_null()) row[key] = std::move(value);
  }
  correct_labels(row, folder);
  const Count instances = count_instances(runs, folder);
  put_layout(row, runs, instances, folder);
  put_median(row, runs, "samples_per_epoch");
  put_median(row, runs, "evals_per_epoch");
  const auto staged =
      std::find_if(runs.begin(), runs.end(), [](const Json& run) { return run.contains("staging_timed"); });
  if (staged != runs.end()) row["staging_timed"] = (*staged)["staging_timed"];
  row["runs"] = runs.size();
  put_convergence(row, runs, folder);
  put_times(row, runs, instances > 1, folder);
  put_step_times(row, runs);
  const bool training = any_run(runs, "training");
  if (!row.contains("train_epoch_s") && !row.contains("step_s") && !row.contains("step_with_eval_s") &&
      !(row.contains("time_to_train_s") && (training || row.contains("eval_s")))) {
    folder.fail("epoch_stop: no log has a whole epoch or a counted evaluation, so there is no run to time");
  }
  explain_missing_figures(row, runs, folder);
  if (training) ask_for_omitted_settings(row, runs, folder);
  if (const std::vector<double> presumed = column_of_runs(runs, "presumed_training_s"); !presumed.empty()) {
    folder.warn(
        fmt::format("train_epoch_s: an epoch goes on for {:.3g} s after its evaluation, which is taken as training",
                    presumed.front()));
  }
  if (instances > static_cast<Count>(runs.size())) {
    folder.warn(
        fmt::format("has logs of {} of the {} instances, so time_to_train_s may be short", runs.size(), instances));
  }
  row["source"] = folder.path;

  // The clock counts milliseconds since 1970, so the last digits of a difference are rounding.
  for (const auto& [column, value] : row.items()) {
    if (!value.is_number_float()) continue;
    const double rounded = std::round(value.get<double>() * 1e6) / 1e6;
    if (!std::isfinite(rounded)) folder.fail(fmt::format("{}: is out of range; check the stated sizes", column));
    value =
        rounded == std::floor(rounded) && std::abs(rounded) < 1e15 ? Json(static_cast<Count>(rounded)) : Json(rounded);
  }
  return row;
}

}  // namespace

LogFormat mlperf_format() {
  return {"MLPerf", [](std::string_view text) { return mentions(text, kMlperfMarker); },
          [](std::string_view text, const LogPlace& file) { return std::vector<Json>(1, read_mlperf_run(text, file)); },
          pool_mlperf_runs};
}

}  // namespace epochcast::studies
