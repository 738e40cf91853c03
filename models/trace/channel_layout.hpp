#pragma once

#include <vector>

#include "models/trace/trace.hpp"
#include "platforms/placement.hpp"

namespace epochcast::models {

/// Lists of ranks, in the regular patterns in which a job graph names them.
struct ChannelLayout {
  /// The lists whose ranks lie evenly apart, as every pair does. All tensor-parallel groups are one entry.
  std::vector<RankGroups> even;
  /// For the other lists, the pairs of each member and the next, round the end.
  std::vector<RankGroups> rings;
};

/// The lists have one length, and no two start with the same rank. A rank that is listed alone or paired with itself
/// sends nothing, and is left out.
ChannelLayout lay_out_channel(const std::vector<Ranks>& lists);

}  // namespace epochcast::models
