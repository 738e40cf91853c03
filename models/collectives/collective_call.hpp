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

}  // namespace epochcast::models
