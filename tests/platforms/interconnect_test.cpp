#include "platforms/interconnect.hpp"

#include <algorithm>
#include <set>

#include "platforms/placement.hpp"
#include "tests/machines.hpp"

namespace epochcast::tests {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Path path_between(const Platform& platform, Endpoint from, Endpoint to) {
  Path path;
  Interconnect(platform).route(from, to, path);
  return path;
}

auto links_of(const Path& path, LinkRole role) {
  return std::count_if(path.links.begin(), path.links.end(), [&](const Link& link) { return link.role == role; });
}

TEST(FatTree, CrossesOneThreeOrFiveSwitches) {
  const Platform tree =
      flat_machine(R"({"node": {"nics": 2}, "network": {"hop_latency": "0.1 us", "oversubscription": 2,
      "nodes_per_group": 32, "group_oversubscription": 4}})");
  EXPECT_EQ(path_between(tree, {0}, {7}).hops, 1);
  EXPECT_EQ(path_between(tree, {0}, {8}).hops, 3);
  EXPECT_EQ(path_between(tree, {0}, {32}).hops, 5);
  const Interconnect network(tree);
  EXPECT_DOUBLE_EQ(network.latency(5).value(), 1.5e-6);
  EXPECT_EQ(network.capacity(LinkRole::kNic).value(), 50e9);
  EXPECT_EQ(network.capacity(LinkRole::kLeafUplink).value(), 8 * 50e9 / 2);
  EXPECT_EQ(network.capacity(LinkRole::kGroup).value(), 32 * 50e9 / 4);
}

TEST(FatTree, KeepsEachRailOnItsOwnLeaf) {
  const Platform railed = flat_machine(R"({"node": {"devices": 4, "nics": 4}, "network": {"rails": true}})");
  EXPECT_EQ(path_between(railed, {0, 2}, {5, 2}).hops, 1);
  EXPECT_EQ(path_between(railed, {0, 2}, {5, 3}).hops, 3);
  EXPECT_EQ(Interconnect(railed).capacity(LinkRole::kLeafUplink).value(), 8 * 25e9);
}

TEST(Dragonfly, SplitsItsLinksOverPeersUnderMinimalRouting) {
  const Platform adaptive =
      flat_machine(R"({"nodes": 160, "network": {"topology": "dragonfly", "nodes_per_group": 32}})");
  Platform minimal = adaptive, plus = adaptive;
  minimal.network.minimal_routing = true;
  plus.network.topology = "dragonfly+";
  EXPECT_EQ(Interconnect(adaptive).capacity(LinkRole::kGroup).value(), 32 * 25e9);
  EXPECT_EQ(Interconnect(minimal).capacity(LinkRole::kGroup).value(), 32 * 25e9 / 4);
  EXPECT_EQ(path_between(minimal, {0}, {8}).hops, 2);
  EXPECT_EQ(path_between(plus, {0}, {8}).hops, 3);
  // Node 8 is on the switch that holds the link to group 1, and node 32 on the one where it arrives.
  EXPECT_EQ(links_of(path_between(minimal, {8}, {32}), LinkRole::kLocal), 0);
  EXPECT_EQ(links_of(path_between(minimal, {0}, {40}), LinkRole::kLocal), 2);
  EXPECT_EQ(links_of(path_between(minimal, {0}, {40}), LinkRole::kGroup), 1);
}

TEST(Torus, GoesTheShorterWayOnlyWhereAnAxisWraps) {
  const Platform grid =
      flat_machine(R"({"nodes": 64, "network": {"topology": "torus", "dimensions": [8, 8], "wrap": [true, false]}})");
  EXPECT_EQ(path_between(grid, {0}, {7}).hops, 1);
  EXPECT_EQ(path_between(grid, {0}, {56}).hops, 7);
  EXPECT_EQ(path_between(grid, {1}, {6 + 8 * 2}).hops, 3 + 2);
  EXPECT_NE(path_between(grid, {0}, {1}).links.back(), path_between(grid, {1}, {0}).links.back());
}

TEST(Tofu, HasTenLinksANodeAndSixThatInject) {
  const Platform tofu =
      flat_machine(R"({"nodes": 324, "node": {"nics": 6}, "network": {"topology": "tofu", "dimensions": [3, 3, 3]}})");
  int neighbours = 0;
  for (Count node = 1; node < tofu.nodes; ++node) neighbours += path_between(tofu, {0}, {node}).hops == 1 ? 1 : 0;
  EXPECT_EQ(neighbours, 10);
  EXPECT_EQ(Interconnect(tofu).capacity(LinkRole::kNic).value(), 6 * 25e9);
}

TEST(NodeFabric, RoutesByItsKind) {
  Platform node = flat_machine(R"({"node": {"devices": 4, "fabric": {"bandwidth": "150 GB/s"}}})");
  EXPECT_EQ(links_of(path_between(node, {0, 0}, {0, 1}), LinkRole::kFabric), 2);
  EXPECT_EQ(links_of(path_between(node, {0, 0}, {1, 1}), LinkRole::kFabric), 0);
  node.node.fabric.kind = "direct";
  EXPECT_EQ(links_of(path_between(node, {0, 0}, {0, 1}), LinkRole::kFabricPair), 1);
  EXPECT_EQ(Interconnect(node).capacity(LinkRole::kFabricPair).value(), 50e9);
  node.node.fabric.kind = "pcie";
  EXPECT_EQ(links_of(path_between(node, {0, 0}, {1, 1}), LinkRole::kFabric), 2);
  EXPECT_EQ(links_of(path_between(node, {0, 0}, {1, 1}), LinkRole::kHost), 0);
  node.network.gpu_direct = false;
  EXPECT_EQ(links_of(path_between(node, {0, 0}, {1, 1}), LinkRole::kHost), 2);
}

TEST(NetworkSpec, RefusesWhatCannotBeBuilt) {
  const auto why = [](const char* changes) { return refusal([&] { return flat_machine(changes); }); };
  EXPECT_THAT(why(R"({"network": {"topology": "fat_tree"}})"), HasSubstr("did you mean \"fat-tree\""));
  EXPECT_THAT(why(R"({"network": {"link_bandwidth": 25}})"), HasSubstr("network.link_bandwidth"));
  EXPECT_THAT(why(R"({"network": {"topology": "dragonfly"}})"), HasSubstr("network.nodes_per_group"));
  EXPECT_THAT(why(R"({"network": {"nodes_per_group": 12}})"), HasSubstr("not a multiple"));
  EXPECT_THAT(why(R"({"network": {"topology": "torus", "dimensions": [8, 8]}})"), HasSubstr("give 64 nodes"));
  EXPECT_THAT(why(R"({"network": {"topology": "tofu", "dimensions": [64, 64]}})"), HasSubstr("three lengths"));
  EXPECT_THAT(why(R"({"network": {"topology": "torus", "dimensions": [64, 64], "wrap": [true]}})"),
              HasSubstr("network.wrap"));
}

TEST(JobShape, MakesEveryAxisOfATofuJobARingOfNeighbours) {
  const Platform fugaku = catalog_machine("fugaku");
  for (const Shape& shape : {Shape{2, 2, 2}, {4, 6, 16}, {8, 8, 8}, {6, 7, 4}, {2, 69, 48}, {64, 64}, {32, 256}}) {
    const std::vector<Count> nodes = embed(fugaku.network, shape);
    ASSERT_EQ(std::set(nodes.begin(), nodes.end()).size(), volume(shape));
    Count stride = 1;
    for (const Count length : shape) {
      for (Count at = 0; at < length; ++at) {
        const auto node = [&](Count position) { return Endpoint{nodes[position % length * stride]}; };
        ASSERT_EQ(path_between(fugaku, node(at), node(at + 1)).hops, 1) << box_text(shape) << " at " << at;
      }
      stride *= length;
    }
  }
}

TEST(JobShape, IsCompactAndAlwaysFits) {
  const NetworkSpec tofu = catalog_machine("fugaku").network;
  EXPECT_THAT(choose_shape(tofu, 512), ElementsAre(8, 8, 8));
  EXPECT_THAT(choose_shape(tofu, 158976), ElementsAre(48, 69, 48));
  for (const Count nodes : {1, 3, 61, 97, 1009, 82944, 158975}) {
    const std::vector<Count> placed = embed(tofu, choose_shape(tofu, nodes));
    EXPECT_GE(std::set(placed.begin(), placed.end()).size(), nodes);
    EXPECT_LT(*std::max_element(placed.begin(), placed.end()), 158976);
  }
  for (const char* bad : {R"("4x0")", R"("4xx2")", R"("2.5x2")", R"("9999999x9999999")", "[]"}) {
    EXPECT_THAT(refusal([&] { return parse_shape(json_input(bad)); }), HasSubstr("whole lengths")) << bad;
  }
}

std::vector<Count> nodes_of_ranks(const Platform& platform, const JobLayout& layout) {
  std::vector<Count> nodes;
  for (const Endpoint& end : Placement(platform, layout).endpoints()) nodes.push_back(end.node);
  return nodes;
}

TEST(Placement, FillsDealsOrScatters) {
  const Platform machine = flat_machine(R"({"node": {"devices": 4}})");
  EXPECT_THAT(nodes_of_ranks(machine, {.nodes = 2, .ranks = 4, .instances = 2}), ElementsAre(0, 0, 1, 1, 2, 2, 3, 3));
  EXPECT_THAT(nodes_of_ranks(machine, {.nodes = 3, .ranks = 5}), ElementsAre(0, 0, 0, 0, 1));
  EXPECT_THAT(nodes_of_ranks(machine, {.nodes = 2, .ranks = 4, .placement = "cyclic"}), ElementsAre(0, 1, 0, 1));
  const auto scattered = [&](std::uint64_t seed) {
    return nodes_of_ranks(machine, {.nodes = 500, .ranks = 500, .placement = "random", .seed = seed});
  };
  const std::vector<Count> first = scattered(1);
  EXPECT_EQ(first, scattered(1));
  EXPECT_NE(first, scattered(2));
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), 500);
}

TEST(Placement, GivesAModelParallelGroupACompactBoxOnTofu) {
  const Platform fugaku = catalog_machine("fugaku");
  const Placement aligned(
      fugaku, {.nodes = 8192, .ranks = 8192, .placement = "axis-aligned", .shape = {32, 8, 32}, .model_parallel = 16});
  EXPECT_THAT(aligned.box({16, 1}), ElementsAre(2, 2, 4));
  EXPECT_THAT(aligned.box({512, 16}), ElementsAre(16, 4, 8));
  const std::vector<Endpoint> ends = aligned.endpoints();
  for (std::size_t rank = 1; rank < 16; ++rank)
    EXPECT_LE(path_between(fugaku, ends[160], ends[160 + rank]).hops, 1 + 1 + 3);
}

TEST(Placement, RefusesWhatDoesNotFit) {
  const Platform fugaku = catalog_machine("fugaku");
  const auto why = [&](const JobLayout& layout) { return refusal([&] { return Placement(fugaku, layout); }); };
  EXPECT_THAT(why({.nodes = 0}), HasSubstr("nodes: must be at least 1"));
  EXPECT_THAT(why({.nodes = 128, .ranks = 128, .instances = 2000}),
              HasSubstr("2000 instances of 128 are more than the 158976"));
  EXPECT_THAT(why({.nodes = 8, .ranks = 8, .shape = {2, 2}}), HasSubstr("shape: 2x2 has 4 nodes"));
  EXPECT_THAT(why({.nodes = 400, .ranks = 400, .shape = {100, 2, 2}}), HasSubstr("does not fit"));
  EXPECT_THAT(why({.placement = "blok"}), HasSubstr("did you mean \"block\""));
}

}  // namespace
}  // namespace epochcast::tests
