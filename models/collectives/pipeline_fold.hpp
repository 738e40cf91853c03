#pragma once

#include <cstdint>
#include <vector>

#include "models/collectives/traffic.hpp"

namespace epochcast::models {

/// An edge of a pipeline, in the direction that data takes.
struct TreeEdge {
  std::int32_t level, tree, from, to;
};
/// By level. All edges into a rank of a tree have lower levels than any edge out of it.
std::vector<TreeEdge> tree_edges(const Pipeline& pipeline, Count size);

FoldedPipeline fold_pipeline(Router& router, const Pipeline& pipeline);

}  // namespace epochcast::models
