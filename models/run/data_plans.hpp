#pragma once

#include "core/engine/plan.hpp"
#include "models/run/data_spec.hpp"
#include "models/training/run_terms.hpp"

namespace epochcast::models {

/// Data moves as a pipeline: one flow for each node, over every stage at once, so the slowest stage sets its rate.
/// All nodes of all instances are alike, and one flow stands for them with their number as its weight.
struct DataPlans {
  PlanRef staging;     ///< The copy before training. Empty where nothing is copied.
  PlanRef batch;       ///< One local batch for every device, in the steady state.
  PlanRef cold_batch;  ///< The same in the first epoch, while a cache fills.
  /// Decoding that takes the training device's own time, for one local batch: a CPU has no host to leave it to.
  Duration decoding;
};

/// The time of stages that work side by side. In the ideal stack the slowest sets it. Real queues are short and times
/// vary, so stages stall each other before that: the 4-norm adds 19% for two equal stages, and 1.5% at a ratio of two.
Duration pipelined(const std::vector<Duration>& stages, bool ideal);

DataPlans plan_data(const Scenario& scenario, const DataSpec& data, const RunTerms& terms);

}  // namespace epochcast::models
