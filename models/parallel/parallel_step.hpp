#pragma once

#include "models/parallel/blocks.hpp"
#include "models/training/step.hpp"

namespace epochcast::models {

/// The step of a scenario that runs in stages. Like any StepTime, it is that of one pass.
PendingStep parallel_step(const StepContext& context);

/// How the ranks' passes differ.
Jitter jitter_of(const StepContext& context, const ModelBlocks& model, const ModelCosts& costs);

}  // namespace epochcast::models
