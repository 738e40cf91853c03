#include "models/training/step.hpp"

#include <fmt/format.h>

#include "core/input/catalog.hpp"
#include "models/training/asynchronous_step.hpp"
#include "models/training/synchronous_step.hpp"
#include "platforms/job_shape.hpp"

namespace epochcast::models {

Communicator job_communicator(const Scenario& scenario, const Calibration& calibration,
                              const SimulationOptions& options, Notes& notes) {
  const Input& input = scenario.input;
  const Layout& layout = scenario.layout;
  // Update threads, one for each node, all-reduce host buffers.
  const bool hosts = scenario.sync.method == SyncMethod::kAsyncAllreduce;
  JobLayout job{layout.training_nodes(), hosts ? layout.training_nodes() : layout.ranks(), layout.instances};
  if (const auto placement = input.find("placement"))
    job.placement = kPlacementNames[placement->choice(kPlacementNames)];
  job.model_parallel = layout.model_parallel;
  job.seed = options.seed;
  if (const auto shape = input.find("shape")) job.shape = parse_shape(*shape);
  std::string library = scenario.stack.ideal                                   ? "ideal"
                        : hosts && scenario.platform.node.device.kind != "cpu" ? "openmpi"
                                                                               : "";
  if (const auto stated = input.find("library")) {
    const std::vector<std::string_view> names = catalog_names("library");
    library = names[stated->choice(names)];
  }
  Communicator communicator(scenario.platform, job, library, calibration, options.exhaustive, notes);
  if (!input.has("library")) {
    notes.defaulted("library", fmt::format("{}: usual for the {}", communicator.library(),
                                           library.empty()        ? "platform"
                                           : scenario.stack.ideal ? "stack"
                                                                  : "method"));
  }
  return communicator;
}

PendingStep plan_step(const StepContext& context) {
  return context.scenario.sync.asynchronous() ? asynchronous_step(context) : synchronous_step(context);
}

}  // namespace epochcast::models
