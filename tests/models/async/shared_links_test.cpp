#include "models/async/shared_links.hpp"

#include <fmt/format.h>

#include "models/async/parameter_server.hpp"
#include "models/lowering/job_machine.hpp"
#include "platforms/placement.hpp"
#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

Platform served_platform(std::string_view network, int devices = 1) {
  return load_platform(json_input(fmt::format(
      R"({{"name": "served", "nodes": 64, "node": {{"device": "v100-sxm2", "devices": {}}},
           "network": {{"link_bandwidth": "25 GB/s", "latency": "1 us", {}}}}})",
      devices, network)));
}

constexpr std::string_view kEvenTree = R"("topology": "fat-tree", "nodes_per_leaf": 8)";
constexpr std::string_view kTaperedTree = R"("topology": "fat-tree", "nodes_per_leaf": 8, "oversubscription": 4)";

AsyncNetwork served_network(const Platform& platform, Count nodes, Count servers, bool exhaustive = false) {
  const Calibration priors;
  Notes notes;
  JobMachine machine(platform,
                     {.devices = {.nodes = nodes, .ranks = nodes * platform.node.devices}, .servers = servers}, priors,
                     notes);
  return async_network(machine, {}, exhaustive);
}

/// 100 MB of gradient.
AsyncOutcome serve_over(const Platform& platform, Count nodes, Count servers, Seconds pass, bool exhaustive = false,
                        Distribution law = {}) {
  const Count workers = nodes * platform.node.devices;
  return simulate(
      ParameterServer{.workers = {.groups = {{workers, 1}}, .law = std::move(law), .pass = pass, .settling = {0.03}},
                      .links = served_network(platform, nodes, servers, exhaustive).links,
                      .shard = Bytes(1e8 / servers)});
}

TEST(ServerLinks, OneWorkerPaysAPushAndAPullHoweverManyShards) {
  for (const Count servers : {1, 4, 10}) {
    EXPECT_NEAR(serve_over(served_platform(kEvenTree), 1, servers, Seconds(0.1)).step.value, 0.108002, 1e-8);
  }
}

TEST(ServerLinks, BusyServersRunAtTheRateOfTheirBusiestLink) {
  const Platform even = served_platform(kEvenTree);
  EXPECT_NEAR(serve_over(even, 32, 1, Seconds(0.001)).step.value, 0.004, 4e-5);
  EXPECT_NEAR(serve_over(even, 32, 8, Seconds(0.001)).step.value, 0.0005, 5e-6);
  EXPECT_EQ(served_network(even, 32, 8).busiest, Limit::kNic);
  // Eight servers fill one leaf, whose uplinks carry what two NICs do.
  const Platform tapered = served_platform(kTaperedTree);
  EXPECT_NEAR(serve_over(tapered, 32, 8, Seconds(0.001)).step.value, 0.002, 2e-5);
  EXPECT_EQ(served_network(tapered, 32, 8).busiest, Limit::kLeafUplink);
}

TEST(ServerLinks, FoldedShardsAgreeWithEveryShardSimulated) {
  for (const std::string_view network :
       {kEvenTree, kTaperedTree, std::string_view(R"("topology": "torus", "dimensions": [4, 4, 4])")}) {
    const Platform platform = served_platform(network, 2);
    const Distribution law{Distribution::Kind::kLognormal, 0.1};
    const AsyncOutcome folded = serve_over(platform, 14, 4, Seconds(0.025), false, law);
    const AsyncOutcome exhaustive = serve_over(platform, 14, 4, Seconds(0.025), true, law);
    EXPECT_NEAR(folded.step.value / exhaustive.step.value, 1, 0.02) << network;
    EXPECT_NEAR(folded.staleness.sd.value / exhaustive.staleness.sd.value, 1, 0.1) << network;
  }
}

}  // namespace
}  // namespace epochcast::tests
