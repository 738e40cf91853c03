#include "platforms/interconnect.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "platforms/topologies/leaves.hpp"

namespace epochcast::platforms {

Interconnect::Interconnect(const Platform& platform, bool host_buffers)
    : platform_(platform),
      rails_(std::min(platform.node.nics, platform.node.devices)),
      host_buffers_(host_buffers),
      staged_(!host_buffers && !platform.network.gpu_direct && platform.node.device.kind != "cpu"),
      direct_(platform.node.fabric.kind == "direct"),
      pcie_(!host_buffers && platform.node.fabric.kind == "pcie"),
      topology_(make_topology(platform.network, {platform.nodes, platform.node.nics, rails_})) {}

void Interconnect::route_devices(LinkRole role, Endpoint from, Endpoint to, std::vector<Link>& links) const {
  const Count devices = platform_.node.devices;
  out_and_in(role, from.node * devices + from.device, to.node * devices + to.device, links);
}

void Interconnect::route_ends(Endpoint from, Endpoint to, std::vector<Link>& links) const {
  out_and_in(LinkRole::kNic, from.node * rails_ + port(from).rail, to.node * rails_ + port(to).rail, links);
  if (pcie_) route_devices(LinkRole::kFabric, from, to, links);
  if (staged_) route_devices(LinkRole::kHost, from, to, links);
}

void Interconnect::route(Endpoint from, Endpoint to, Path& path, bool striped) const {
  const Count devices = platform_.node.devices;
  path.links.clear();
  path.hops = 0;
  if (from.node != to.node) {
    route_ends(from, to, path.links);
    path.hops = topology_->route(port(from), port(to), path.links);
  } else if (host_buffers_ || from.device == to.device) {
    path.links.push_back({LinkRole::kMemoryCopy, to.slot * platform_.nodes + to.node});
  } else if (direct_ && !striped) {
    path.links.push_back({LinkRole::kFabricPair, (from.node * devices + from.device) * devices + to.device});
  } else {
    route_devices(LinkRole::kFabric, from, to, path.links);
  }
}

void Interconnect::route_through_switch(Endpoint from, Endpoint farthest, bool in_node, Path& path) const {
  path.hops = 0;
  if (!in_node) path.hops = from.node == farthest.node ? 1 : topology_->route(port(from), port(farthest), path.links);
  // Above the first switch only one sum travels on each link, so the sender's own link is the busiest.
  path.links.clear();
  if (in_node) {
    route_devices(LinkRole::kFabric, from, from, path.links);
  } else {
    route_ends(from, from, path.links);
  }
}

Bandwidth Interconnect::capacity(LinkRole role) const {
  const Node& node = platform_.node;
  switch (role) {
    case LinkRole::kNic:
      return platform_.network.link_bandwidth * node.nics / rails_;
    case LinkRole::kFabric:
      return node.fabric.bandwidth;
    case LinkRole::kFabricPair:
      return node.fabric.bandwidth / std::max<Count>(1, node.devices - 1);
    case LinkRole::kHost:
      return node.host_bandwidth;
    case LinkRole::kMemoryCopy:
      return node.device.memory_bandwidth / 2;  // A copy reads and writes each byte.
    default:
      return topology_->capacity(role);
  }
}

Seconds Interconnect::latency(double hops) const {
  return hops == 0 ? platform_.node.fabric.latency : platform_.network.latency + platform_.network.hop_latency * hops;
}

std::string Interconnect::structure() const {
  const NetworkSpec& spec = platform_.network;
  std::string text = fmt::format("{} {} {} {} {} {} {} {:d}{:d}{:d}{:d}{:d}{:d}", spec.topology, platform_.nodes,
                                 platform_.node.devices, rails_, spec.nodes_per_leaf, spec.nodes_per_group,
                                 fmt::join(spec.dimensions, "x"), spec.rails, spec.minimal_routing, host_buffers_,
                                 staged_, direct_, pcie_);
  for (const bool wraps : spec.wrap) text += wraps ? 'o' : '-';
  return text;
}

}  // namespace epochcast::platforms
