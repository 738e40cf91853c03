#pragma once

#include <string>

#include "platforms/placement.hpp"

namespace epochcast::platforms {

/// In the order of kPlacementNames, which describes them.
enum class PlacementPolicy { kBlock, kCyclic, kRandom, kAxisAligned };

inline std::string name_of(PlacementPolicy policy) {
  return std::string(kPlacementNames[static_cast<std::size_t>(policy)]);
}

}  // namespace epochcast::platforms
