#include "platforms/topologies/topology.hpp"

#include <algorithm>

namespace epochcast::platforms {

std::unique_ptr<Topology> make_topology(const NetworkSpec& spec, Attachment attached) {
  // In the order of kTopologyNames.
  constexpr std::array kMakers{make_fat_tree, make_dragonfly, make_dragonfly, make_torus, make_torus};
  static_assert(kMakers.size() == kTopologyNames.size());
  const auto index = std::find(kTopologyNames.begin(), kTopologyNames.end(), spec.topology) - kTopologyNames.begin();
  return kMakers.at(static_cast<std::size_t>(index))(spec, attached);
}

}  // namespace epochcast::platforms
