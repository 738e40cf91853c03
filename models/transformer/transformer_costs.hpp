#pragma once

#include "models/parallel/blocks.hpp"
#include "models/training/scenario.hpp"

namespace epochcast::models {

/// The kernels and exchanges of each of transformer_blocks(), in the scenario's stack.
ModelCosts transformer_costs(const Scenario& scenario, const ModelBlocks& blocks, const Calibration& calibration);

}  // namespace epochcast::models
