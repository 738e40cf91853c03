#pragma once

#include "models/parallel/chunk_pass.hpp"

namespace epochcast::models {

/// One update of a model that is divided among stages, shards, tensor, context or expert groups.
struct ParallelGraph {
  JobGraph graph;
  /// Of the stage with the most work, for the whole update.
  BusyTime busy;
  Seconds fill;  ///< The least for which it waits for the kernels of the stages before it.
  Seconds optimizer;
  ByAxis<Bytes> sent{};  ///< By one rank in an update: the most of any stage.
};

/// Each stage is a class of ranks, with a stream for its kernels, one for the exchanges beside them, one for weights
/// and gradients, and one for its sends in each direction. A long update lists only enough micro-batches to show its
/// steady state.
ParallelGraph parallel_graph(const StepContext& context, const ModelBlocks& model, const ModelCosts& costs,
                             JobGraph::Variation variation);

/// A stage's part of the optimiser's work.
Duration optimizer_time(const ModelBlocks& model, const ModelCosts& costs, const Layout& layout, Count stage);

}  // namespace epochcast::models
