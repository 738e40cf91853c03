#pragma once

#include "platforms/topologies/topology.hpp"

namespace epochcast::platforms {

/// The lowest switches of a fat tree or a dragonfly, and the groups that they form.
class Leaves {
 public:
  Leaves(const NetworkSpec& spec, Attachment attached)
      : nodes_per_leaf_(spec.nodes_per_leaf),
        nodes_per_group_(spec.nodes_per_group),
        planes_(spec.rails ? attached.rails : 1) {
    const Bandwidth node = spec.link_bandwidth * attached.nics;
    uplinks_ = node * nodes_per_leaf_ / planes_ / spec.oversubscription;
    group_links_ = node * nodes_per_group_ / spec.group_oversubscription;
  }

  [[nodiscard]] Count leaf(Port port) const { return port.node / nodes_per_leaf_ * planes_ + port.rail % planes_; }
  [[nodiscard]] Count group(Port port) const { return port.node / nodes_per_group_; }
  [[nodiscard]] Count per_group() const { return nodes_per_group_ / nodes_per_leaf_ * planes_; }
  /// All links from one leaf to other switches, pooled.
  [[nodiscard]] Bandwidth uplinks() const { return uplinks_; }
  /// All links from one group to the others, pooled.
  [[nodiscard]] Bandwidth group_links() const { return group_links_; }

 private:
  Count nodes_per_leaf_, nodes_per_group_, planes_;
  Bandwidth uplinks_, group_links_;
};

/// The way out of element `from` and the way into element `to`, among elements that each have one link both ways.
inline void out_and_in(LinkRole role, Count from, Count to, std::vector<Link>& links) {
  links.push_back({role, 2 * from});
  links.push_back({role, 2 * to + 1});
}

}  // namespace epochcast::platforms
