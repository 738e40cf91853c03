#include <algorithm>

#include "platforms/topologies/leaves.hpp"

namespace epochcast::platforms {
namespace {

/// Groups joined all to all. Inside a group the switches are too (Kim et al., ISCA 2008), or they form a two-level fat
/// tree (Dragonfly+: Shpiner et al., HiPINEB 2017). Minimal routing takes the one direct link between two switches or
/// groups; adaptive routing is taken to pool all links that leave one.
class Dragonfly final : public Topology {
 public:
  Dragonfly(const NetworkSpec& spec, Attachment attached)
      : leaves_(spec, attached),
        groups_((attached.nodes + spec.nodes_per_group - 1) / spec.nodes_per_group),
        spines_(spec.topology == "dragonfly+"),
        minimal_(spec.minimal_routing) {}

  int route(Port from, Port to, std::vector<Link>& links) const override {
    const Count source = leaves_.leaf(from), target = leaves_.leaf(to);
    const Count home = leaves_.group(from), away = leaves_.group(to);
    if (source == target) return 1;
    if (home != away) {
      if (minimal_) {
        links.push_back({LinkRole::kGroup, home * groups_ + away});
      } else {
        out_and_in(LinkRole::kGroup, home, away, links);
      }
    }
    if (spines_ || !minimal_) {
      out_and_in(spines_ ? LinkRole::kLeafUplink : LinkRole::kLocal, source, target, links);
      return home != away ? 4 : spines_ ? 3 : 2;
    }
    if (home == away) return 1 + local_hop(source, target, links);
    return 2 + local_hop(source, gateway(home, away), links) + local_hop(gateway(away, home), target, links);
  }

  /// Under minimal routing, storage is taken to be spread evenly over the other groups, so that nodes take turns at the
  /// links to them.
  void route_outside(Port port, bool inward, std::vector<Link>& links) const override {
    const Count leaf = leaves_.leaf(port), home = leaves_.group(port);
    if (spines_ || !minimal_)
      links.push_back(one_way(spines_ ? LinkRole::kLeafUplink : LinkRole::kLocal, leaf, inward));
    if (!minimal_) return links.push_back(one_way(LinkRole::kGroup, home, inward));
    if (groups_ == 1) return;
    const Count away = (home + 1 + port.node % (groups_ - 1)) % groups_;
    links.push_back({LinkRole::kGroup, inward ? away * groups_ + home : home * groups_ + away});
    if (!spines_) local_hop(inward ? gateway(home, away) : leaf, inward ? leaf : gateway(home, away), links);
  }

  [[nodiscard]] Bandwidth capacity(LinkRole role) const override {
    const auto among = [&](Count peers) { return minimal_ ? std::max<Count>(1, peers - 1) : 1; };
    if (role == LinkRole::kGroup) return leaves_.group_links() / among(groups_);
    return role == LinkRole::kLocal ? leaves_.uplinks() / among(leaves_.per_group()) : leaves_.uplinks();
  }

 private:
  /// The switch of group `home` that holds the link to group `away`.
  [[nodiscard]] Count gateway(Count home, Count away) const {
    return home * leaves_.per_group() + away % leaves_.per_group();
  }

  int local_hop(Count source, Count target, std::vector<Link>& links) const {
    if (source == target) return 0;
    links.push_back({LinkRole::kLocal, source * leaves_.per_group() + target % leaves_.per_group()});
    return 1;
  }

  Leaves leaves_;
  Count groups_;
  bool spines_, minimal_;
};

}  // namespace

std::unique_ptr<Topology> make_dragonfly(const NetworkSpec& spec, Attachment attached) {
  return std::make_unique<Dragonfly>(spec, attached);
}

}  // namespace epochcast::platforms
