#include "models/training/stragglers.hpp"

#include <cmath>

#include "models/training/run_terms.hpp"

namespace epochcast::models {

Jitter scenario_jitter(const StepContext& context, const Duration& pass, const Traced& machine_cv) {
  const Scenario& scenario = context.scenario;
  const double sample_cv = scenario.workload_defaults.sample_cost_cv;
  const Traced batch = sample_cv > 0 ? sample_cv / std::sqrt(scenario.layout.local_batch) *
                                           RunTerms(scenario, context.calibration).overhead(run_term::kImbalance)
                                     : 0;
  const auto pass_on = [&](const Device& other) {
    Scenario there = scenario;
    there.platform.node.device = other;
    return pass + (device_work(there, context.calibration).pass() - context.device.pass());
  };
  return job_jitter(scenario.jitter,
                    {scenario.layout.ranks(), pass, pow(machine_cv * machine_cv + batch * batch, 0.5), pass_on});
}

}  // namespace epochcast::models
