#include "platforms/network_spec.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/input/catalog.hpp"
#include "platforms/platform.hpp"

namespace epochcast::platforms {
namespace {

void parse_switches(const Input& input, Count nodes, NetworkSpec& spec) {
  const bool tree = spec.topology == "fat-tree";
  spec.nodes_per_leaf = input.count_or("nodes_per_leaf", nodes, 1, kMostNodes);
  spec.oversubscription = input.number_or("oversubscription", 1);
  spec.group_oversubscription = input.number_or("group_oversubscription", 1);
  spec.rails = input.flag_or("rails", false);
  if (const auto routing = input.find("routing")) spec.minimal_routing = routing->choice({"adaptive", "minimal"}) == 1;
  if (spec.oversubscription > 1 && !input.has("nodes_per_leaf")) {
    input.fail("nodes_per_leaf", "is needed, because oversubscription applies to a leaf's uplinks");
  }
  if (tree && spec.group_oversubscription <= 1 && !input.has("nodes_per_group")) {
    spec.nodes_per_group = (nodes + spec.nodes_per_leaf - 1) / spec.nodes_per_leaf * spec.nodes_per_leaf;
    return;
  }
  spec.nodes_per_group = input.at("nodes_per_group").count(1, kMostNodes);
  if (!input.has("nodes_per_leaf")) spec.nodes_per_leaf = spec.nodes_per_group;
  if (spec.nodes_per_group % spec.nodes_per_leaf != 0) {
    input.fail("nodes_per_group",
               fmt::format("{} is not a multiple of nodes_per_leaf, {}", spec.nodes_per_group, spec.nodes_per_leaf));
  }
}

void parse_axes(const Input& input, Count nodes, NetworkSpec& spec) {
  constexpr std::size_t kMostAxes = 6;
  constexpr double kTofuUnit = 12;
  const bool tofu = spec.topology == "tofu";
  const Input dimensions = input.at("dimensions");
  double points = tofu ? kTofuUnit : 1;
  for (const Input& length : dimensions.items()) {
    spec.dimensions.push_back(length.count(1, kMostNodes));
    points *= static_cast<double>(spec.dimensions.back());
  }
  if (tofu && spec.dimensions.size() != 3) dimensions.fail("Tofu needs three lengths, [X, Y, Z]");
  if (spec.dimensions.empty() || spec.dimensions.size() > kMostAxes) dimensions.fail("needs one to six lengths");
  if (points < static_cast<double>(nodes) || points > static_cast<double>(kMostNodes)) {
    dimensions.fail(
        fmt::format("give {:.0f} nodes; they must give between `nodes`, {}, and {}", points, nodes, kMostNodes));
  }
  spec.wrap.assign(spec.dimensions.size(), true);
  if (const auto wrap = input.find("wrap")) {
    if (!wrap->is_list()) {
      spec.wrap.assign(spec.dimensions.size(), wrap->flag());
      return;
    }
    const std::vector<Input> flags = wrap->items();
    if (flags.size() != spec.wrap.size()) wrap->fail("needs one flag, or one for each of the dimensions");
    std::transform(flags.begin(), flags.end(), spec.wrap.begin(), [](const Input& flag) { return flag.flag(); });
  }
}

}  // namespace

FabricSpec parse_fabric(const Input& fabric) {
  fabric.allow({"kind", "bandwidth", "latency", "in_network_reduction", "nodes"});
  FabricSpec spec;
  if (const auto kind = fabric.find("kind")) {
    constexpr std::array<std::string_view, 3> kKinds{"switch", "direct", "pcie"};
    spec.kind = kKinds[kind->choice(kKinds)];
  }
  spec.bandwidth = fabric.quantity_or("bandwidth", kUnlimited);
  spec.latency = fabric.quantity_or("latency", Seconds(), Sign::kNotNegative);
  spec.in_network_reduction = fabric.flag_or("in_network_reduction", false);
  spec.nodes = fabric.count_or("nodes", 1, 1, kMostNodes);
  return spec;
}

NetworkSpec parse_network(const Input& network, Count nodes) {
  // Keys of another topology are let through, so that a platform can extend one and change only its topology.
  network.allow({"topology", "link_bandwidth", "latency", "hop_latency", "nodes_per_leaf", "oversubscription",
                 "nodes_per_group", "group_oversubscription", "rails", "routing", "dimensions", "wrap", "gpu_direct",
                 "in_network_reduction", "library"});
  NetworkSpec spec;
  spec.topology = kTopologyNames[network.at("topology").choice(kTopologyNames)];
  spec.link_bandwidth = network.at("link_bandwidth").quantity<Bandwidth>();
  spec.latency = network.at("latency").quantity<Seconds>(Sign::kNotNegative);
  spec.hop_latency = network.quantity_or("hop_latency", Seconds(), Sign::kNotNegative);
  spec.gpu_direct = network.flag_or("gpu_direct", true);
  spec.in_network_reduction = network.flag_or("in_network_reduction", false);
  if (const auto library = network.find("library")) {
    const std::vector<std::string_view> names = catalog_names("library");
    spec.library = names[library->choice(names)];
  }
  if (spec.topology == "torus" || spec.topology == "tofu") {
    parse_axes(network, nodes, spec);
  } else {
    parse_switches(network, nodes, spec);
  }
  return spec;
}

}  // namespace epochcast::platforms
