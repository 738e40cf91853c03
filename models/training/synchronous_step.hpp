#pragma once

#include "models/training/step.hpp"

namespace epochcast::models {

/// A data-parallel step, as its slowest rank lives it: forward, backward with each bucket of gradients sent as soon as
/// it is full and the one before is done, then the optimiser. Halos and shared batch norm block their layer.
/// With accumulation, the step is the mean over an update's passes. docs/synchronous.md has the methods.
PendingStep synchronous_step(const StepContext& context);

/// The exchanges of one forward or backward pass, one after another.
PlanRef pass_exchanges(const StepContext& context, bool with_batchnorm);

}  // namespace epochcast::models
