#pragma once

#include <vector>

#include "models/layers/network.hpp"

namespace epochcast::models {

/// For each layer, from 1, the group in which it is run again when all are. The workload's own groups and repeated
/// blocks stay whole. The layers between them are cut where that leaves the least in memory: the tensors that cross
/// the cuts, and the largest group. For n equal layers that is sqrt(n) groups (Chen et al. 2016, arXiv:1604.06174).
std::vector<std::size_t> checkpoint_segments(const Network& network);

}  // namespace epochcast::models
