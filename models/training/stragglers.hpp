#pragma once

#include "models/jitter/jitter.hpp"
#include "models/training/step.hpp"

namespace epochcast::models {

/// The scenario's `jitter` and `slow_ranks` for a pass of this length. Without `jitter`, the machine's spread
/// `machine_cv` adds to that of samples of unequal cost, which average out over a batch.
Jitter scenario_jitter(const StepContext& context, const Duration& pass, const Traced& machine_cv);

}  // namespace epochcast::models
