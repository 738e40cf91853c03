#include "models/training/stragglers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace epochcast::models {
namespace {

constexpr Count kSampledPasses = 200'000;
constexpr Count kFewestSampledSteps = 12;

/// Steps in which every rank draws its pass, each ending in a barrier. The unit of time is the modelled pass.
Sampled sample_slowest(const Jitter& jitter, Count ranks, std::uint64_t seed) {
  const Count steps = std::max(kFewestSampledSteps, kSampledPasses / (ranks + 1));
  Generator generator(seed, 0);
  Plan plan;
  Plan::After barrier;
  std::vector<ActivityId> ends;
  for (Count step = 0; step < steps; ++step) {
    Plan::After passes;
    for (const ScaledDraws& group : jitter.draws()) {
      for (Count rank = 0; rank < group.count; ++rank) {
        passes.push_back(plan.delay({}, Seconds(group.scale * jitter.law.draw(generator)), barrier));
      }
    }
    barrier = {ends.emplace_back(plan.delay({}, {}, std::move(passes)))};
  }
  const Timeline timeline = simulate(share(std::move(plan)));
  const double mean = timeline.makespan.value() / steps;
  double squares = 0;
  Seconds start;
  for (const ActivityId end : ends) {
    squares += std::pow((timeline.spans[end].finish - start).value() - mean, 2);
    start = timeline.spans[end].finish;
  }
  return {mean, 2 * std::sqrt(squares / (steps * (steps - 1)))};
}

}  // namespace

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

Traced straggler_factor(const StepContext& context, Json& fields) {
  const Traced machine_cv = RunTerms(context.scenario, context.calibration).overhead(run_term::kJitter);
  const Jitter jitter = scenario_jitter(context, context.device.pass(), machine_cv);
  Traced expected = slowest_factor(jitter);
  const Count ranks = context.scenario.layout.ranks();
  if (!context.options.exhaustive || jitter.law.is_constant() || ranks == 1) return expected;
  if (ranks > kSampledPasses / 4) {
    context.scenario.source.fail("nodes",
                                 fmt::format("--exhaustive draws the jitter of at most {} ranks", kSampledPasses / 4));
  }
  const Sampled sampled = sample_slowest(jitter, ranks, context.options.seed);
  fields["monte_carlo"]["step_error_s"] = sampled.error * context.device.pass().value();
  return expected * (sampled.value / expected.value());
}

}  // namespace epochcast::models
