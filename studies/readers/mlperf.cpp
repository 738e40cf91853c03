// A folder of MLPerf HPC logs, one for each run, as one row of the runs table.

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <cmath>
#include <filesystem>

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
  if (instances > 1 && nodes > 0 && !(folder.stated.has("nodes") && folder.stated.has("devices"))) {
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
  if (replicas > 0 && batch > 0 && batch % replicas == 0) row["local_batch"] = batch / replicas;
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

void put_times(Json& row, std::span<const Json> runs, bool weak, const LogPlace& folder) {
  std::vector<ClockedRun> clocked;
  for (const Json& run : runs) {
    clocked.push_back(
        {Seconds(run["start_s"].get<double>()), Seconds(run["stop_s"].get<double>()), run["converged"] == true});
  }
  const std::optional<Score> score = weak ? weak_scaling_score(clocked) : strong_scaling_score(clocked);
  std::vector<Json> scored;
  if (score) {
    for (const std::size_t i : score->scored) scored.push_back(runs[i]);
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
  for (const char* key : {"workload", "division", "global_batch", "batchnorm_group", "grad_accumulation",
                          "train_samples", "eval_samples"}) {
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
  if (!row.contains("train_epoch_s")) folder.fail("epoch_stop: no log has a whole epoch, so there is no run to time");
  if (instances > static_cast<Count>(runs.size())) {
    folder.warn(
        fmt::format("has logs of {} of the {} instances, so time_to_train_s may be short", runs.size(), instances));
  }
  row["source"] = folder.path;

  // The clock counts milliseconds since 1970, so the last digits of a difference are rounding.
  for (Json& value : row) {
    if (!value.is_number_float()) continue;
    const double rounded = std::round(value.get<double>() * 1e6) / 1e6;
    value =
        rounded == std::floor(rounded) && std::abs(rounded) < 1e15 ? Json(static_cast<Count>(rounded)) : Json(rounded);
  }
  return row;
}

}  // namespace

LogFormat mlperf_format() {
  return {"MLPerf HPC", [](std::string_view text) { return mentions(text, kMlperfMarker); },
          [](std::string_view text, const LogPlace& file) { return std::vector<Json>(1, read_mlperf_run(text, file)); },
          pool_mlperf_runs};
}

}  // namespace epochcast::studies
