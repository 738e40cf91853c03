#include "models/training/step.hpp"

#include "models/training/asynchronous_step.hpp"
#include "models/training/synchronous_step.hpp"

namespace epochcast::models {

Communicator job_communicator(const Scenario& scenario, const Calibration& calibration,
                              const SimulationOptions& options, Notes& notes) {
  const Layout& layout = scenario.layout;
  // Update threads, one for each node, all-reduce host buffers.
  const bool hosts = scenario.sync.method == SyncMethod::kAsyncAllreduce;
  JobLayout job{layout.training_nodes(), hosts ? layout.training_nodes() : layout.ranks(), layout.instances};
  job.placement = name_of(scenario.placement);
  job.model_parallel = layout.model_parallel;
  job.seed = options.seed;
  job.shape = scenario.shape;
  return {scenario.platform, job, *scenario.library, calibration, options.exhaustive, notes};
}

PendingStep plan_step(const StepContext& context) {
  return context.scenario.sync.asynchronous() ? asynchronous_step(context) : synchronous_step(context);
}

}  // namespace epochcast::models
