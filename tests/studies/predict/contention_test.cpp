// Reads, gradients and the traffic of other instances on the links that they share.

#include "studies/collectives/collective_query.hpp"
#include "tests/jobs.hpp"
#include "tests/machines.hpp"

namespace epochcast::tests {
namespace {

constexpr std::string_view kVia = "platform.storage.shared.via";

/// Each step brings 1.5 GB of samples and 1.5 GB of gradients into each node, which take 60 ms each if alone.
Input heavy_input_job(std::string_view changes = "{}") {
  return textbook_job(R"({"nodes": 4, "platform": {"storage": {"shared": {"client_bandwidth": "25 GB/s"}}},
      "sync": {"bucket": "1 GB"}, "workload": {"train_samples": 1000, "sample_size": "1.5 GB", "optimizer_time": "0 ms",
        "layers": [{"op": "timed", "forward": "1 ms", "backward": "1 ms", "gradient": "1 GB"}]}})")
      .merged(json_input(changes));
}

/// The folded step in milliseconds, which must also be the exhaustive one.
double agreed_step_ms(const Input& job) {
  const double folded = predicted(job)["step_s"];
  EXPECT_NEAR(predict(job, Calibration::shipped(), {{.exhaustive = true}}).result["step_s"], folded, 1e-3 * folded);
  return 1e3 * folded;
}

TEST(SharedNic, KnownAnswer14ReadsCrossIt) {
  const Input job =
      textbook_job(R"({"staging": "local-ssd", "nodes": 16})").with("platform.network.link_bandwidth", "10 Gbit/s", "");
  const Json slow = predicted(job);
  EXPECT_NEAR(slow["staging_s"], 255, 1e-6);
  EXPECT_EQ(slow["limits"]["run"]["staging"], "NIC");
  EXPECT_NEAR(predicted(job.with(kVia, "own-link", ""))["staging_s"], 31.875, 1e-6);
  // Eight nodes share an uplink that is as fast as two of them.
  const Json tapered = predicted(job.with("platform.network.oversubscription", 4, ""));
  EXPECT_NEAR(tapered["staging_s"], 4 * 255, 1e-5);
  EXPECT_EQ(tapered["limits"]["run"]["staging"], "leaf uplink");
}

TEST(SharedNic, KnownAnswer15ReadsAndGradientsShareIt) {
  EXPECT_NEAR(agreed_step_ms(heavy_input_job()), 120, 1e-6);
  EXPECT_NEAR(agreed_step_ms(heavy_input_job().with(kVia, "own-link", "")), 62, 1e-6);
}

TEST(SharedNic, WithoutPrefetchTheReadComesBeforeTheStep) {
  EXPECT_NEAR(agreed_step_ms(heavy_input_job(R"({"prefetch": 0})").with(kVia, "own-link", "")), 60 + 62, 1e-6);
}

TEST(SharedNic, InstancesShareAnUplinkForTheirReads) {
  // The leaf has one link's worth of uplink. Gradients stay below it, and the reads of four or eight nodes cross it.
  const Input job = heavy_input_job(R"({"platform": {"network": {"oversubscription": 8}}})");
  EXPECT_NEAR(agreed_step_ms(job), 4 * 60, 1e-6);
  EXPECT_NEAR(agreed_step_ms(job.with("instances", 2, "")), 8 * 60, 1e-6);
}

TEST(SharedNic, NoCatalogMachineStagesFasterThanItsLinks) {
  for (const auto& [machine, links] : {std::pair{"hkbu-10gbe", 1}, {"abci", 2}}) {
    const Input job =
        json_input(R"({"workload": "resnet50", "nodes": 4, "staging": "ram"})")
            .with("platform", machine, "")
            .merged(json_input(
                R"({"workload": {"extends": "resnet50", "train_samples": 100000, "eval_samples": 0, "sample_size": "1 MB"},
                                                 "platform": {"network": {"link_bandwidth": "10 Mbit/s"}}})"));
    const Json result = predicted(job);
    EXPECT_GE(result["staging_s"], 100e9 / 4 / (links * 1.25e6)) << machine;
    EXPECT_EQ(result["limits"]["run"]["staging"], "NIC") << machine;
  }
}

TEST(SharedNic, AsynchronousWorkersReadOverItToo) {
  // Each worker has a server's worth of bandwidth. Its NIC takes 1.5 GB of samples and 1 GB of weights for each batch.
  const Input job = heavy_input_job().with("sync", Json{{"method", "parameter-server"}, {"servers", 16}}, "");
  const double shared = predicted(job)["samples_per_s"],
               apart = predicted(job.with(kVia, "own-link", ""))["samples_per_s"];
  EXPECT_LE(shared, 4 / 0.100 * 1.01);
  EXPECT_GT(apart, 1.1 * shared);
}

TEST(FabricDomain, KnownAnswer17AFabricAcrossNodes) {
  const Input rack = json_input(R"({"name": "rack", "nodes": 72,
      "node": {"device": "b200", "devices": 4, "nics": 4,
               "fabric": {"kind": "switch", "bandwidth": "900 GB/s", "latency": "0.5 us", "nodes": 18}},
      "network": {"topology": "fat-tree", "link_bandwidth": "400 Gbit/s", "latency": "1 us"}})");
  const auto ring = [&](Count nodes, const char* nic, bool exhaustive = false) {
    const Platform platform = parse_platform(rack.with("network.link_bandwidth", nic, ""));
    const Calibration calibration;
    Notes notes;
    JobMachine machine(platform, {{nodes, 4 * nodes}}, calibration, notes);
    const CollectiveCall call{CollectiveOp::kAllreduce, Bytes(1e9), "ring"};
    return simulate(plan_collective(machine, find_library("ideal"), call, exhaustive).lowered.plan);
  };
  for (const char* nic : {"400 Gbit/s", "1 Gbit/s"}) {
    EXPECT_NEAR(ring(18, nic).length.value(), 142 * (0.5e-6 + 1e9 / 72 / 900e9), 1e-12);
    EXPECT_NEAR(ring(18, nic, true).length.value(), 2.26236e-3, 1e-8);
    EXPECT_EQ(limit_name(ring(18, nic)), "node fabric");
    EXPECT_EQ(limit_name(ring(19, nic)), "NIC");
  }
  EXPECT_NEAR(ring(19, "1 Gbit/s").length.value() / ring(19, "2 Gbit/s").length.value(), 2, 0.01);
}

TEST(FabricDomain, AMachineOfOneDomainNeedsNoNetwork) {
  const Input job = textbook_job(R"({"nodes": 2, "platform": {"nodes": 2, "network": null,
      "node": {"fabric": {"kind": "switch", "bandwidth": "25 GB/s", "latency": "0 us", "nodes": 2}}}})");
  EXPECT_NEAR(agreed_step_ms(job), 76, 1e-6);
}

}  // namespace
}  // namespace epochcast::tests
