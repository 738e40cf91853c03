#pragma once

#include "models/parallel/blocks.hpp"
#include "models/training/step.hpp"

namespace epochcast::models {

/// The step of a scenario that runs in stages. Like any StepTime, it is that of one pass.
PendingStep parallel_step(const StepContext& context);

/// A bound below the whole update, from the kernels, the pipeline's fill and the blocking exchanges. It needs no
/// SimGrid.
Seconds least_parallel_update(const Scenario& scenario, const Calibration& calibration);

}  // namespace epochcast::models
