#pragma once

#include <cstdint>

#include "models/parallel/blocks.hpp"
#include "models/training/step.hpp"

namespace epochcast::models {

/// How much of a layout a bound looks at. Each costs more than the one before it, and tends to be tighter.
enum class BoundDepth : std::uint8_t {
  kDivision,  ///< Kernels and exchanges, shared evenly by the stages. It holds under every schedule and sharding.
  kSchedule,  ///< The busiest stage, and the pipeline's fill and drain. It holds under every sharding.
  kSharding,  ///< Also the gathers and reductions that no kernel can hide.
  kGraph      ///< The longest path through the job graph, with each task alone on the machine.
};

/// No folded simulation of the update is shorter. It needs no SimGrid, and is for pruning a search.
Seconds least_update(const StepContext& context, const ModelBlocks& model, const ModelCosts& costs,
                     const JobGraph::Variation& variation, BoundDepth depth);

}  // namespace epochcast::models
