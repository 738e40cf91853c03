#pragma once

#include <memory>
#include <string>
#include <vector>

#include "platforms/platform.hpp"
#include "platforms/topologies/topology.hpp"

namespace epochcast::platforms {

/// Where a rank runs.
struct Endpoint {
  Count node = 0;
  Count device = 0;
  Count slot = 0;  ///< Its number among the ranks of the node.
};

/// The way that a message takes.
struct Path {
  std::vector<Link> links;
  int hops = 0;  ///< Switch or torus hops. Zero inside a node.
};

/// Every link of a machine, inside nodes and between them. It lists none until a route asks, so it costs nothing.
///
/// A device sends through its nearest NIC. Where there are more NICs than devices, it stripes over its share of them.
class Interconnect {
 public:
  /// With `host_buffers`, messages start and end in host memory and no device's link carries them.
  /// The platform must outlive it.
  explicit Interconnect(const Platform& platform, bool host_buffers = false);

  /// Replaces `path`. With `striped`, a message on a direct fabric may spread over all links of its devices.
  void route(Endpoint from, Endpoint to, Path& path, bool striped = false) const;
  /// The same for a message that a switch adds to those of others up to `farthest` away, and returns to its sender.
  void route_through_switch(Endpoint from, Endpoint farthest, bool in_node, Path& path) const;

  /// kUnlimited for a link that the platform does not state.
  [[nodiscard]] Bandwidth capacity(LinkRole role) const;
  [[nodiscard]] Seconds latency(double hops) const;
  /// Whether a message between nodes is copied through host memory at each end.
  [[nodiscard]] bool staged() const { return staged_; }
  /// The separate ways out of a node.
  [[nodiscard]] Count rails() const { return rails_; }
  /// Equal for two networks with the same routes, whatever their bandwidths and latencies.
  [[nodiscard]] std::string structure() const;

 private:
  [[nodiscard]] Port port(Endpoint end) const { return {end.node, end.device * rails_ / platform_.node.devices}; }
  void route_ends(Endpoint from, Endpoint to, std::vector<Link>& links) const;
  void route_devices(LinkRole role, Endpoint from, Endpoint to, std::vector<Link>& links) const;

  const Platform& platform_;
  Count rails_;
  bool host_buffers_, staged_, direct_, pcie_;
  std::unique_ptr<Topology> topology_;
};

}  // namespace epochcast::platforms
