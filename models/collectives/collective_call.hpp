#pragma once

#include <string>
#include <vector>

#include "models/collectives/schedule.hpp"
#include "platforms/placement.hpp"

namespace epochcast::models {

struct CollectiveCall {
  CollectiveOp op = CollectiveOp::kAllreduce;
  Bytes bytes;                        ///< One rank's whole buffer, as in nccl-tests. For a halo, one face.
  std::string algorithm = "default";  ///< "default" is the library's own choice.
  RankGroups groups;
  std::vector<Count> grid;  ///< For a halo: the group as a mesh, such as {4, 4}.
};

/// Each of these ranks sends so many bytes to the rank that lies `shift` further on, or back.
/// The shift is no shorter than their count.
inline CollectiveCall shift_call(Bytes bytes, RankRange senders, Count shift) {
  return {
      .op = CollectiveOp::kPingpong, .bytes = bytes, .groups = RankGroups::pairs(senders.first, senders.count, shift)};
}

}  // namespace epochcast::models
