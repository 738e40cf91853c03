#include "platforms/platform.hpp"

#include <set>

#include "tests/machines.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

Platform without_network(std::string_view changes) {
  return parse_platform(
      json_input(R"({"nodes": 1, "node": {"device": "b200", "devices": 4}})").merged(json_input(changes)));
}

/// Two NICs of 12.5 GB/s, and a file system that gives a node this much.
Input with_client(const char* bandwidth) {
  return json_input(R"({"nodes": 8, "node": {"device": "b200", "nics": 2},
      "network": {"topology": "fat-tree", "link_bandwidth": "100 Gbit/s", "latency": "1 us"}})")
      .with("storage.shared.client_bandwidth", bandwidth, "test");
}

bool via_network(const Input& platform) { return load_platform(platform).storage.shared.via_network; }

TEST(Platform, AFabricDomainFitsTheMachine) {
  EXPECT_EQ(flat_machine().node.fabric.nodes, 1);
  EXPECT_EQ(flat_machine(R"({"node": {"fabric": {"nodes": 18}}})").node.fabric.nodes, 18);
  EXPECT_THAT(refusal([] { return flat_machine(R"({"nodes": 8, "node": {"fabric": {"nodes": 18}}})"); }),
              HasSubstr("node.fabric.nodes: a fabric domain of 18 nodes is larger than the machine"));
}

TEST(Platform, OneNodeOrOneDomainNeedsNoNetwork) {
  EXPECT_FALSE(without_network("{}").network.exists());
  EXPECT_FALSE(without_network(R"({"nodes": 18, "node": {"fabric": {"nodes": 18}}})").network.exists());
  EXPECT_THAT(refusal([] { return without_network(R"({"nodes": 19, "node": {"fabric": {"nodes": 18}}})"); }),
              HasSubstr("network: is missing; the machine's 19 nodes need one"));
}

TEST(Platform, StorageCannotUseANetworkThatIsNotThere) {
  EXPECT_FALSE(without_network("{}").storage.shared.via_network);
  EXPECT_FALSE(
      without_network(R"({"storage": {"shared": {"client_bandwidth": "1 GB/s"}}})").storage.shared.via_network);
  EXPECT_THAT(refusal([] { return without_network(R"({"storage": {"shared": {"via": "network"}}})"); }),
              HasSubstr("storage.shared.via: is \"network\", but the platform has no `network`"));
}

TEST(Platform, SharedTiersCrossTheNetworkAndLocalDrivesDoNot) {
  EXPECT_TRUE(flat_machine().storage.shared.via_network);
  const StorageSpec storage =
      flat_machine(R"({"storage": {"shared": {"via": "own-link"}, "burst_buffer": {}, "local": {}}})").storage;
  EXPECT_FALSE(storage.shared.via_network);
  EXPECT_FALSE(storage.shared.via_defaulted);
  EXPECT_TRUE(storage.burst_buffer.value_or(StorageTier()).via_network);
  EXPECT_FALSE(storage.local.value_or(StorageTier{.via_network = true}).via_network);
  for (const char* name : {"abci", "hkbu-10gbe"}) EXPECT_TRUE(catalog_machine(name).storage.shared.via_network) << name;
}

TEST(Platform, AClientFasterThanTheNicsHasItsOwnLink) {
  EXPECT_TRUE(via_network(with_client("25 GB/s")));
  EXPECT_FALSE(via_network(with_client("26 GB/s")));
  EXPECT_TRUE(via_network(with_client("26 GB/s").with("storage.shared.via", "network", "test")));
}

TEST(Platform, ChangingTheNicsLaterDoesNotMoveTheStorage) {
  EXPECT_TRUE(via_network(with_client("20 GB/s").with("network.link_bandwidth", "10 Mbit/s", "--set")));
  EXPECT_TRUE(via_network(with_client("20 GB/s").with("node.nics", nullptr, "--set")));
  EXPECT_TRUE(via_network(Input({{"extends", with_client("20 GB/s").json()}, {"node", {{"nics", 1}}}}, "test")));
  EXPECT_FALSE(via_network(with_client("30 GB/s").with("node.nics", 8, "--set")));
  const Input scenario = Input().with("platform", with_client("20 GB/s").json(), "test");
  EXPECT_TRUE(via_network(scenario.with("platform.network.link_bandwidth", "1 Gbit/s", "--vary").at("platform")));
  const Input named = json_input(R"({"platform": "abci"})");
  EXPECT_TRUE(via_network(named.with("platform.network.link_bandwidth", "10 Mbit/s", "--set").at("platform")));
}

TEST(Platform, AClientStatedAgainIsComparedWithTheNicsOfThatTime) {
  EXPECT_FALSE(via_network(with_client("20 GB/s")
                               .with("node.nics", 1, "--set")
                               .with("storage.shared.client_bandwidth", "15 GB/s", "--set")));
}

TEST(Platform, TheRoutingKeyHoldsWhatDecidesRoutes) {
  std::set<std::string> keys{routing_key(flat_machine())};
  for (const char* change :
       {R"({"nodes": 64})", R"({"node": {"devices": 2}})", R"({"node": {"nics": 2}})",
        R"({"node": {"device": "a64fx"}})", R"({"node": {"fabric": {"kind": "pcie"}}})",
        R"({"node": {"fabric": {"nodes": 2}}})", R"({"network": {"nodes_per_leaf": 4}})",
        R"({"network": {"nodes_per_group": 64}})", R"({"network": {"rails": true}})",
        R"({"network": {"gpu_direct": false}})", R"({"network": {"routing": "minimal"}})",
        R"({"network": {"topology": "torus", "dimensions": [64, 64]}})",
        R"({"network": {"topology": "torus", "dimensions": [32, 128]}})",
        R"({"network": {"topology": "torus", "dimensions": [64, 64], "wrap": [true, false]}})",
        R"({"storage": {"shared": {"via": "own-link"}}})", R"({"storage": {"local": {}}})",
        R"({"storage": {"burst_buffer": {"via": "own-link"}}})", R"({"storage": {"local": {"shared_by": 16}}})"}) {
    EXPECT_TRUE(keys.insert(routing_key(flat_machine(change))).second) << change;
  }
  Platform changed = flat_machine();
  changed.node.fabric.nodes = 4;
  EXPECT_TRUE(keys.insert(routing_key(changed)).second);
}

TEST(Platform, TheRoutingKeyHoldsNoRates) {
  EXPECT_EQ(routing_key(flat_machine()), routing_key(flat_machine(R"({"name": "other",
      "node": {"device": "b200", "fabric": {"bandwidth": "1 TB/s"}, "host_bandwidth": "9 GB/s"},
      "network": {"link_bandwidth": "1 GB/s", "latency": "9 us", "oversubscription": 4},
      "storage": {"shared": {"read_bandwidth": "1 GB/s"}}})")));
}

}  // namespace
}  // namespace epochcast::tests
