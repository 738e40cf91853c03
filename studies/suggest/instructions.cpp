#include "studies/suggest/instructions.hpp"

#include <fmt/format.h>

#include "core/input/text.hpp"
#include "studies/formats/named_files.hpp"

namespace epochcast::studies {
namespace {

/// As `--set` takes it, from any directory in which the question could be asked.
std::string setting_as_typed(const std::string& key, const Input& value) {
  if (value.json().is_structured()) return compact_json(with_files_written_out(value, key));
  if (value.json().is_boolean()) return value.flag() ? "yes" : "no";
  return value.text().ends_with(".json") ? value.path() : value.text();
}

std::string calibrate_command(const Experiment& experiment, const std::string& log, const Calibration& calibration) {
  std::string command = "epochcast calibrate " + log;
  for (const auto& [key, value] : experiment.settings.members()) {
    const bool usual = (key == "model_parallel" || key == "grad_accumulation") && value.count() == 1;
    const bool in_log = experiment.kind == Experiment::Kind::kAllreduce && (key == "op" || key == "devices_per_thread");
    if (!usual && !in_log) command += " --set " + shell_word(key + "=" + setting_as_typed(key, value));
  }
  const std::string& name = calibration.name();
  if (name == "priors") return command + " --from-scratch -o mine.json";
  if (!name.ends_with(".json"))
    return command + (name == "shipped" ? "" : " --calibration mine.json") + " -o mine.json";
  return command + fmt::format(" --calibration {0} -o {0}", shell_word(name));
}

std::string benchmark_program(const Library& library, const Device& device) {
  if (device.kind == "gpu" && !library.host_buffers)
    return fmt::format("all_reduce_perf -b {}M -e {}M -f 4 -g 1", kSmallestMessage >> 20U, kLargestMessage >> 20U);
  return fmt::format("osu_allreduce -m {}:{} -M {}", kSmallestMessage, kLargestMessage, 2 * kLargestMessage);
}

}  // namespace

Json instructions_for(const Experiment& experiment, const ExpectedMeasurement& expected,
                      const RunPrediction& question) {
  const Scenario& job = question.scenario;
  const Device& device = job.platform.node.device;
  const Count per_node = (expected.devices + expected.nodes - 1) / expected.nodes;
  const bool benchmark = experiment.kind == Experiment::Kind::kAllreduce;
  const std::string log =
      benchmark ? fmt::format("allreduce-{}.log", expected.nodes)
                : fmt::format("run-{}x{}.log", expected.nodes, experiment.settings.at("local_batch").count());
  const std::string launch = fmt::format("srun --nodes={} --ntasks={}{} --output={}", expected.nodes, expected.devices,
                                         device.kind == "gpu" ? fmt::format(" --gpus-per-node={}", per_node) : "", log);
  const std::string size = fmt::format("{} {}", expected.nodes, expected.nodes == 1 ? "node" : "nodes");
  std::string what = fmt::format("Benchmark the all-reduce on {}", size);
  if (!benchmark) {
    const Count passes = experiment.settings.count_or("grad_accumulation", 1);
    const std::string length = experiment.kind == Experiment::Kind::kSteps ? fmt::format("Time {} steps", kTimedSteps)
                               : experiment.kind == Experiment::Kind::kEpochs
                                   ? fmt::format("Time {} epochs", kTimedEpochs)
                                   : "Count the epochs of a whole run";
    what = fmt::format("{} of {} with {} on {}, in {}, with a local batch of {}{}", length, job.stack.name,
                       job.workload->name, size, experiment.settings.at("precision").text(),
                       experiment.settings.at("local_batch").count(),
                       passes > 1 ? fmt::format(" and {} passes in an update", passes) : "");
  }
  std::string extra;
  if (!benchmark && experiment.kind != Experiment::Kind::kSteps) {
    extra = ". Unless it writes an MLPerf log, add with a table its `staging_s`, `first_cycle_s` and `epoch_cycle_s`";
    if (experiment.kind == Experiment::Kind::kWholeRun) extra += ", and its `epochs`";
  }
  return {{"task", what},
          {"what", what + extra},
          {"command", launch + " " + (benchmark ? benchmark_program(*job.library, device) : "YOUR_TRAINING_COMMAND")},
          {"then", calibrate_command(experiment, log, question.calibration)}};
}

}  // namespace epochcast::studies
