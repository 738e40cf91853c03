#pragma once

#include <cstdint>
#include <map>
#include <utility>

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

/// Bounds on the updates of a job's layouts. They need no SimGrid, and are for pruning a search.
class UpdateBounds {
 public:
  /// No folded simulation of the update is shorter. Every call must have the same machine.
  Seconds least(const StepContext& context, const ModelBlocks& model, const ModelCosts& costs,
                const JobGraph::Variation& variation, BoundDepth depth);

  /// Whether a collective on such groups takes as long on every stage. It may not on a torus, or where stages straddle
  /// racks.
  using AlikeOnStages = std::map<std::pair<CollectiveOp, RankGroups>, bool>;

 private:
  AlikeOnStages alike_;
};

}  // namespace epochcast::models
