#include "studies/formats/scenario_format.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/input/catalog.hpp"
#include "core/input/load.hpp"
#include "studies/formats/jitter_format.hpp"
#include "studies/formats/layout_format.hpp"
#include "studies/formats/library_format.hpp"
#include "studies/formats/run_format.hpp"
#include "studies/formats/stack_format.hpp"
#include "studies/formats/sync_format.hpp"
#include "studies/formats/workload_format.hpp"

namespace epochcast::studies {
namespace {

WorkloadDefaults parse_workload_defaults(const Input& defaults) {
  defaults.allow({"calibrated_as", "local_batch", "steps_per_epoch", "eval_cost", "sample_cost_cv"});
  return {.local_batch = defaults.count_or("local_batch", WorkloadDefaults().local_batch, 1, 1'000'000),
          .eval_cost = defaults.number_or("eval_cost", 1),
          .sample_cost_cv = defaults.number_or("sample_cost_cv", 0, Sign::kNotNegative)};
}

void count_samples(const Input& input, const Input& defaults, Scenario& scenario, Notes& notes) {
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
  const Count steps = defaults.count_or("steps_per_epoch", in_data);
  scenario.samples_per_epoch = static_cast<double>(steps) * static_cast<double>(batch);
  const char* how = defaults.has("steps_per_epoch") ? "as the workload counts an epoch"
                    : padded                        ? "the last one padded"
                                                    : "any remainder dropped";
  notes.defaulted("samples_per_epoch", fmt::format("{:.0f}: {} steps, {}", scenario.samples_per_epoch, steps, how));
}

void choose_software(const Input& input, Scenario& scenario, const Calibration& calibration, Notes& notes) {
  const Device& device = scenario.platform.node.device;
  const Input stack =
      input.has("stack") ? input.at("stack") : Input(default_stack(scenario.calibrated_as, device, calibration), "");
  const StackFile file = load_stack(stack, scenario.calibrated_as, device, calibration, notes);
  scenario.stack = static_cast<const Stack&>(file);
  if (!input.has("stack")) {
    notes.defaulted("stack",
                    fmt::format("{}: the newest for {} on a {}", stack.text(), scenario.calibrated_as, device.kind));
  }
  scenario.precision = parse_precision(input.find("precision").value_or(Input(file.precision, "")));
  if (!input.has("precision")) notes.defaulted("precision", file.precision + ": usual for the stack");
  const std::optional<Input> sync = input.find("sync");
  // Another method's settings would not fit the stack's own.
  scenario.sync = parse_sync(!sync ? file.sync : sync->find("method") ? *sync : file.sync.merged(*sync), notes);
}

void choose_library(const Input& input, Scenario& scenario, Notes& notes) {
  if (const auto stated = input.find("library")) {
    const std::vector<std::string_view> names = catalog_names("library");
    scenario.library = &find_library(names[stated->choice(names)]);
    return;
  }
  // Update threads, one for each node, all-reduce host buffers.
  const bool host_buffers =
      scenario.sync.method == SyncMethod::kAsyncAllreduce && scenario.platform.node.device.kind != "cpu";
  const bool ideal = scenario.stack.ideal;
  scenario.library = &find_library(ideal ? "ideal" : host_buffers ? "openmpi" : usual_library(scenario.platform));
  notes.defaulted("library", fmt::format("{}: usual for the {}", scenario.library->name,
                                         ideal          ? "stack"
                                         : host_buffers ? "method"
                                                        : "platform"));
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
                                                  "prefetch",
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

Platform scenario_platform(const Input& scenario) {
  const Input reference = scenario.at("platform");
  Platform platform = load_platform(reference);
  // A device that the scenario's own platform object sets is the more particular of the two.
  const bool altered =
      reference.is_object() && reference.has("extends") && reference.has("node") && reference.at("node").has("device");
  if (const auto device = scenario.find("device"); device && !altered) platform.node.device = load_device(*device);
  return platform;
}

Layout scenario_layout(const Input& input) {
  Notes unused;
  input.allow(scenario_keys());
  const Input defaults = load_workload(input.at("workload"))->input.find("defaults").value_or(Input());
  return parse_layout(input, scenario_platform(input), parse_workload_defaults(defaults).local_batch, unused);
}

Scenario parse_scenario(const Input& input, const Calibration& calibration, Notes& notes) {
  input.allow(scenario_keys());
  Scenario scenario{.source = Source(input), .platform = scenario_platform(input)};
  const std::shared_ptr<const WorkloadFile> file = load_workload(input.at("workload"));
  scenario.workload = {file, &file->workload};
  const Input defaults = file->input.find("defaults").value_or(Input());
  scenario.workload_defaults = parse_workload_defaults(defaults);
  scenario.calibrated_as = defaults.text_or("calibrated_as", scenario.workload->name);
  choose_software(input, scenario, calibration, notes);
  scenario.layout = parse_layout(input, scenario.platform, scenario.workload_defaults.local_batch, notes);
  count_samples(input, defaults, scenario, notes);
  scenario.data = parse_data_settings(input, file->input);
  if (const auto rules = input.find("rules")) {
    scenario.rules = static_cast<Rules>(rules->choice(kRulesNames));
  } else {
    notes.defaulted("rules", fmt::format("{}: staging counts in the time to train", name_of(scenario.rules)));
  }
  if (const auto placement = input.find("placement"))
    scenario.placement = static_cast<PlacementPolicy>(placement->choice(kPlacementNames));
  if (const auto shape = input.find("shape")) scenario.shape = parse_shape(*shape);
  choose_library(input, scenario, notes);
  scenario.jitter = parse_jitter(input, scenario.layout.ranks(), scenario.layout.ranks_per_node());
  if (const auto given = input.find("given")) scenario.given = parse_given(*given);
  if (const auto division = input.find("division"))
    scenario.division = static_cast<Division>(division->choice(kDivisionNames));
  if (const auto epochs = input.find("epochs")) {
    scenario.epochs = epochs->number();
  } else if (const auto section = file->input.find("convergence")) {
    scenario.convergence = parse_convergence(*section, scenario);
  }
  scenario.pruned_instances = input.count_or("pruned_instances", 0, 0, kMostNodes);
  if (const auto prices = input.find("prices")) scenario.prices = parse_prices(*prices);
  return scenario;
}

}  // namespace epochcast::studies
