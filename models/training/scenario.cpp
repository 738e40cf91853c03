#include "models/training/scenario.hpp"

#include <fmt/format.h>

#include <deque>
#include <nlohmann/json.hpp>

#include "core/input/load.hpp"

namespace epochcast::models {
namespace {

void count_samples(Scenario& scenario, Notes& notes) {
  const Input& input = scenario.input;
  scenario.train_samples = input.count_or("train_samples", scenario.workload->train_samples);
  scenario.eval_samples = input.count_or("eval_samples", scenario.workload->eval_samples, 0);
  scenario.evals_per_epoch = input.number_or("evals_per_epoch", scenario.eval_samples > 0 ? 1 : 0, Sign::kNotNegative);
  const bool padded = input.has("remainder") && input.at("remainder").choice({"drop", "pad"}) == 1;
  // Asynchronous workers take their batches one by one.
  const Count batch = scenario.sync.asynchronous() ? scenario.layout.local_batch : scenario.layout.global_batch();
  if (batch > scenario.train_samples) {
    notes.warn(fmt::format("extrapolation: the global batch of {} is beyond the {} training samples", batch,
                           scenario.train_samples));
  }
  if (input.has("samples_per_epoch")) {
    scenario.samples_per_epoch = input.at("samples_per_epoch").number();
    return;
  }
  const Count in_data = std::max<Count>(1, (scenario.train_samples + (padded ? batch - 1 : 0)) / batch);
  const Count steps = scenario.usual.count_or("steps_per_epoch", in_data);
  scenario.samples_per_epoch = static_cast<double>(steps) * static_cast<double>(batch);
  const char* how = scenario.usual.has("steps_per_epoch") ? "as the workload counts an epoch"
                    : padded                              ? "the last one padded"
                                                          : "any remainder dropped";
  notes.defaulted("samples_per_epoch", fmt::format("{:.0f}: {} steps, {}", scenario.samples_per_epoch, steps, how));
}

void choose_software(Scenario& scenario, const Calibration& calibration, Notes& notes) {
  const Input& input = scenario.input;
  const Device& device = scenario.platform.node.device;
  const Input stack =
      input.has("stack") ? input.at("stack") : Input(default_stack(scenario.calibrated_as, device, calibration), "");
  scenario.stack = load_stack(stack, scenario.calibrated_as, device, calibration, notes);
  if (!input.has("stack")) {
    notes.defaulted("stack",
                    fmt::format("{}: the newest for {} on a {}", stack.text(), scenario.calibrated_as, device.kind));
  }
  scenario.precision = parse_precision(input.find("precision").value_or(Input(scenario.stack.precision, "")));
  if (!input.has("precision")) notes.defaulted("precision", scenario.stack.precision + ": usual for the stack");
  const std::optional<Input> sync = input.find("sync");
  // Another method's settings would not fit the stack's own.
  scenario.sync = parse_sync(!sync                  ? scenario.stack.sync
                             : sync->find("method") ? *sync
                                                    : scenario.stack.sync.merged(*sync),
                             notes);
}

}  // namespace

std::span<const std::string_view> scenario_keys() {
  static const std::vector<std::string_view> keys{"schema",
                                                  "extends",
                                                  "id",
                                                  "notes",
                                                  "description",
                                                  "platform",
                                                  "device",
                                                  "workload",
                                                  "stack",
                                                  "precision",
                                                  "rules",
                                                  "division",
                                                  "nodes",
                                                  "devices",
                                                  "eval_devices",
                                                  "instances",
                                                  "pruned_instances",
                                                  "global_batch",
                                                  "local_batch",
                                                  "model_parallel",
                                                  "batchnorm_group",
                                                  "grad_accumulation",
                                                  "train_samples",
                                                  "eval_samples",
                                                  "samples_per_epoch",
                                                  "evals_per_epoch",
                                                  "remainder",
                                                  "staging",
                                                  "staging_timed",
                                                  "compression",
                                                  "data_copies",
                                                  "broadcast_staging",
                                                  "epochs",
                                                  "library",
                                                  "placement",
                                                  "shape",
                                                  "sync",
                                                  "jitter",
                                                  "slow_ranks",
                                                  "given",
                                                  "prices"};
  return keys;
}

std::shared_ptr<const Workload> load_workload(const Input& reference) {
  constexpr std::size_t kRemembered = 8;
  thread_local std::deque<std::shared_ptr<const Workload>> recent;
  const Input source = resolve(reference, "workload");
  for (const auto& known : recent) {
    if (&known->source.json() == &source.json()) return known;
    if (known->source.json() == source.json() && known->source.where() == source.where()) return known;
  }
  recent.push_front(std::make_shared<const Workload>(parse_workload(source)));
  if (recent.size() > kRemembered) recent.pop_back();
  return recent.front();
}

Platform scenario_platform(const Input& scenario) {
  const Input reference = scenario.at("platform");
  Platform platform = load_platform(reference);
  // A device that the scenario's own platform object sets is the more particular of the two.
  const bool altered =
      reference.is_object() && reference.has("extends") && reference.has("node") && reference.at("node").has("device");
  if (const auto device = scenario.find("device"); device && !altered) platform.node.device = load_device(*device);
  return platform;
}

Scenario parse_scenario(const Input& input, const Calibration& calibration, Notes& notes) {
  constexpr Count kUsualLocalBatch = 32;
  input.allow(scenario_keys());
  Scenario scenario{input, scenario_platform(input), load_workload(input.at("workload"))};
  if (const auto usual = scenario.workload->source.find("defaults")) scenario.usual = *usual;
  scenario.usual.allow({"calibrated_as", "local_batch", "steps_per_epoch", "eval_cost", "sample_cost_cv"});
  scenario.calibrated_as = scenario.usual.text_or("calibrated_as", scenario.workload->name);
  choose_software(scenario, calibration, notes);
  scenario.layout = parse_layout(input, scenario.platform,
                                 scenario.usual.count_or("local_batch", kUsualLocalBatch, 1, 1'000'000), notes);
  count_samples(scenario, notes);
  return scenario;
}

}  // namespace epochcast::models
