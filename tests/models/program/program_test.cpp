#include <fmt/format.h>

#include <random>

#include "studies/predict/predict.hpp"
#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// Round figures, so that every answer can be worked out by hand.
constexpr std::string_view kRoundMachine = R"({
  "name": "round", "nodes": 16,
  "node": {"device": {"peak": {"fp32": "1 TFLOP/s"}, "memory": "16 GB", "memory_bandwidth": "100 GB/s"},
           "host_bandwidth": "10 GB/s", "power": "1 kW",
           "accelerator": {"device": {"kind": "fpga", "peak": {"fp32": "0.1 TFLOP/s"}, "memory": "8 GB", "memory_bandwidth": "50 GB/s"},
                           "devices": 2, "nodes": 4, "nics": 2, "host_bandwidth": "8 GB/s",
                           "network": {"topology": "torus", "dimensions": [8], "link_bandwidth": "10 GB/s", "latency": "0 us", "library": "ideal"}}},
  "network": {"topology": "fat-tree", "link_bandwidth": "25 GB/s", "latency": "1 us", "library": "ideal"},
  "storage": {"shared": {"read_bandwidth": "8 GB/s"}, "local": {"capacity": "1 TB", "read_bandwidth": "2 GB/s", "write_bandwidth": "1 GB/s"}}})";

Json run_phases(std::string_view phases, int nodes = 4, bool exhaustive = false) {
  const Input scenario =
      json_input(fmt::format(R"({{"platform": {}, "nodes": {}, "workload": {{"program": {{"phases": [{}]}}}}}})",
                             kRoundMachine, nodes, phases));
  return predict(scenario, Calibration(), {{.exhaustive = exhaustive}}).result;
}
double phases_time(std::string_view phases, int nodes = 4) { return run_phases(phases, nodes)["time_s"]; }

TEST(Program, EachOperationTakesItsTextbookTime) {
  for (const auto& [fields, seconds] : std::vector<std::pair<std::string, double>>{
           {R"("kernel", "flops": "8 TFLOP / devices", "efficiency": 0.5)", 4},
           {R"("kernel", "flops": "1 TFLOP", "memory": "300 GB", "time": "1 s")", 4},
           {R"("kernel", "on": "accelerator", "flops": "1 TFLOP")", 10},
           {R"("kernel", "on": "host", "time": "6 GB / 2 GB/s", "repeat": "nodes")", 12},
           {R"("copy", "from": "host", "to": "device", "size": "5 GB")", 0.5},
           {R"("copy", "from": "accelerator", "to": "host", "size": "8 GB")", 1},
           {R"("copy", "from": "device", "to": "accelerator", "size": "5 GB")", 1},  // One device feeds two.
           {R"("message", "size": "1 GB", "grid": [2])", 0.040001},
           {R"("message", "size": "1 GB", "on": "accelerator")", 0.1},  // A link to each neighbour.
           {R"("collective", "op": "allreduce", "algorithm": "ring", "size": "100 MB")", 6 * (1e-6 + 1e-3)},
           {R"("collective", "op": "allreduce", "algorithm": "ring", "size": "100 MB", "group": 2)", 2 * (1e-6 + 2e-3)},
           {R"("read", "size": "4 GB")", 2},
           {R"("write", "tier": "local", "size": "4 GB")", 4},
           {R"("wait", "time": "2 s", "repeat": 0)", 0}}) {
    EXPECT_NEAR(phases_time(R"({"name": "x", "kind": )" + fields + "}"), seconds, 1e-6 * seconds) << fields;
  }
}

TEST(Program, SizesAndSharedStorageFollowTheNodeCount) {
  constexpr std::string_view kPhases = R"({"name": "in", "kind": "read", "size": "80 GB / nodes"},
                                          {"name": "work", "kind": "kernel", "flops": "32 TFLOP / devices"})";
  EXPECT_NEAR(phases_time(kPhases, 2), 10 + 16, 1e-6);
  const Json result = run_phases(kPhases, 16);
  EXPECT_NEAR(result["time_s"], 10 + 2, 1e-6);
  EXPECT_EQ(result["bottleneck"], "in: file system");
  EXPECT_NEAR(result["breakdown"]["time"]["compute_s"], 2, 1e-6);
  EXPECT_NEAR(result["energy_j"], 16 * 1000 * 12, 1e-2);
}

TEST(Program, PhasesOverlapOnDifferentEnginesAndShareOne) {
  const auto beside = [](std::string_view on) {
    return phases_time(fmt::format(R"({{"name": "last", "kind": "wait", "time": "1 s", "after": ["a", "b"]}},
        {{"name": "a", "kind": "kernel", "time": "3 s", "after": []}},
        {{"name": "b", "kind": "loop", "repeat": 2, "after": [], "on": "{}", "phases": [{{"name": "c", "kind": "kernel", "time": "1 s"}}]}})",
                                   on));
  };
  EXPECT_NEAR(beside("host"), 3 + 1, 1e-6);
  EXPECT_NEAR(beside("device"), 3 + 2 + 1, 1e-6);
}

std::string three_stages(Count repeat, int pipeline) {
  return fmt::format(R"({{"name": "chunks", "kind": "loop", "repeat": {}, "pipeline": {}, "phases": [
      {{"name": "in", "kind": "copy", "from": "host", "to": "device", "size": "20 GB"}},
      {{"name": "work", "kind": "kernel", "time": "3 s"}},
      {{"name": "out", "kind": "copy", "from": "device", "to": "host", "size": "20 GB"}}]}})",
                     repeat, pipeline);
}

TEST(Program, APipelineTakesItsFillAndThenItsSlowestStage) {
  for (const Count repeat : {Count{1}, Count{10}, Count{1001}, Count{1'000'000'000'000}}) {
    const auto n = static_cast<double>(repeat);
    EXPECT_NEAR(phases_time(three_stages(repeat, 1)) / (7 * n), 1, 1e-9);
    EXPECT_NEAR(phases_time(three_stages(repeat, 3)) / (4 + 3 * n), 1, 1e-9);
  }
  // With two buffers, two chunks take the 7 s of one, and the last chunk follows its partner by one kernel.
  EXPECT_NEAR(phases_time(three_stages(1000, 2)), 500 * 7 + 3, 1e-5);
  const Json result = run_phases(three_stages(1000, 3));
  EXPECT_NEAR(result["breakdown"]["program"]["work_s"], 3000, 1e-5);
  EXPECT_NEAR(result["breakdown"]["program"]["in_s"], 2, 1e-5);
  EXPECT_NEAR(result["phases"]["in"]["total_s"], 2000, 1e-5);
}

TEST(Program, RandomPipelinesAgreeWithTheExhaustiveRunAndKeepWithinTheirBounds) {
  std::mt19937 random(7);
  for (int trial = 0; trial < 40; ++trial) {
    const unsigned repeat = 150 + random() % 200, stages = 2 + random() % 5, depth = 2 + random() % 6;
    std::array<double, 3> busy{};
    std::vector<std::string> phases;
    for (unsigned stage = 0; stage < stages; ++stage) {
      const unsigned site = random() % 3, time = 1 + random() % 50;
      busy[site] += time * repeat;
      phases.push_back(fmt::format(R"({{"name": "s{}", "kind": "kernel", "on": "{}", "time": "{} s"}})", stage,
                                   std::array{"device", "host", "accelerator"}[site], time));
    }
    const std::string loop =
        fmt::format(R"({{"name": "l", "kind": "loop", "repeat": {}, "pipeline": {}, "phases": [{}]}})", repeat, depth,
                    fmt::join(phases, ","));
    const Json result = run_phases(loop);
    const double time = result["time_s"];
    EXPECT_NEAR(time / run_phases(loop, 4, true)["time_s"].get<double>(), 1, 0.02) << loop;
    EXPECT_GE(time, 0.99 * std::max({busy[0], busy[1], busy[2]})) << loop;
    EXPECT_LE(time, 1.01 * (busy[0] + busy[1] + busy[2])) << loop;
    EXPECT_NEAR(result["breakdown"]["time"]["compute_s"], time, 1e-9 * time);
  }
}

TEST(Program, AMalformedOneIsRefusedWithItsPhase) {
  for (const auto& [fields, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"("wait", "time": "1 s", "after": "y"}, {"name": "y", "kind": "wait", "time": "1 s")",
            R"("bad" -> "y" -> "bad")"},
           {R"("wait", "time": "1 s", "after": ["bad"])", "waits for itself"},
           {R"("wait", "time": "1 s", "after": ["nothing"])", "not a phase of the same list"},
           {R"("wait", "time": "1 s"}, {"name": "bad", "kind": "wait", "time": "1 s")", "another phase"},
           {R"("kernel", "on": "tpu", "time": "1 s")", R"("tpu" is not a resource)"},
           {R"("kernel", "on": "host", "flops": "1 FLOP")", "no rates for its host"},
           {R"("kernel")", "needs `flops`"},
           {R"("kernel", "flop": "1 FLOP")", R"(did you mean "flops")"},
           {R"("kernel", "flops": "1 FLOP", "efficiency": 82)", "to 1"},
           {R"("kernal")", R"(did you mean "kernel")"},
           {R"("copy", "from": "host", "to": "host", "size": "1 B")", "where the copy comes from"},
           {R"("read", "tier": "burst-buffer", "size": "1 B")", "has no burst-buffer"},
           {R"("write", "tier": "local", "size": "2 TB")", "does not fit"},
           {R"("message", "size": "1 B", "grid": [3])", "groups of 3"},
           {R"("collective", "op": "allreduce", "size": "1 B", "algorithm": "trinaryx3")", "torus"},
           {R"("loop", "phases": [])", "at least one phase"},
           {R"("loop", "pipeline": 1000, "phases": [])", "from 1 to 32"}}) {
    const std::string phases = R"({"name": "bad", "kind": )" + fields + "}";
    EXPECT_THAT(refusal([&] { return run_phases(phases); }),
                AllOf(HasSubstr("test.json: workload.program.phases."), HasSubstr("\"bad\""), HasSubstr(cause)));
  }
  EXPECT_THAT(refusal([] { return run_phases(three_stages(1'000'000, 3), 4, true); }), HasSubstr("limit of 200000"));
}

TEST(Program, AnyNumberOfPhasesShareOneEngine) {
  std::vector<std::string> phases(33);
  for (std::size_t i = 0; i < phases.size(); ++i) {
    phases[i] = fmt::format(R"({{"name": "k{}", "kind": "kernel", "time": "1 s", "after": []}})", i);
  }
  EXPECT_NEAR(phases_time(fmt::format("{}", fmt::join(phases, ","))), 33, 1e-6);
}

TEST(Program, PhasesShareTheLinksThatTheyCross) {
  const auto beside_a_ring = [](std::string_view other) {
    const std::string phases = fmt::format(R"({{"name": "other", {}}},
        {{"name": "ring", "kind": "collective", "op": "allreduce", "algorithm": "ring", "size": "25 GB", "after": []}})",
                                           other);
    const double time = run_phases(phases)["time_s"];
    EXPECT_NEAR(run_phases(phases, 4, true)["time_s"], time, 1e-4) << other;
    return time;
  };
  // The ring alone takes 1.5 s. Accelerators have a network of their own.
  EXPECT_NEAR(beside_a_ring(R"("kind": "message", "size": "25 GB", "grid": [2])"), 1.5 + 1, 1e-4);
  EXPECT_NEAR(beside_a_ring(R"("kind": "message", "size": "10 GB", "on": "accelerator")"), 1.5, 1e-4);
  EXPECT_NEAR(
      beside_a_ring(
          R"("kind": "loop", "repeat": 1000, "phases": [{"name": "m", "kind": "message", "size": "25 MB", "grid": [2]}])"),
      1.5 + 1, 2e-3);
  // A read of 2 GB/s on each node takes 2 GB of its NIC's time.
  EXPECT_NEAR(beside_a_ring(R"("kind": "read", "size": "2 GB")"), 1.5 + 0.08, 1e-4);
}

TEST(Program, OnlySomeNodesHoldAccelerators) {
  constexpr std::string_view kPhase =
      R"({"name": "x", "kind": "kernel", "on": "accelerator", "time": "8 s / accelerators"})";
  EXPECT_NEAR(phases_time(kPhase, 1), 4, 1e-9);
  EXPECT_NEAR(phases_time(kPhase, 16), 1, 1e-9);
  const Input scenario =
      json_input(fmt::format(R"({{"platform": "summit", "workload": {{"program": {{"phases": [{}]}}}}}})", kPhase));
  EXPECT_THAT(refusal([&] { return predict(scenario, Calibration()); }), HasSubstr("summit has no node.accelerator"));
}

TEST(Program, TheIntervalWidensWithWhatIsFitted) {
  const Json stated = run_phases(R"({"name": "x", "kind": "message", "size": "1 GB"})")["intervals"]["time_s"];
  EXPECT_EQ(stated[0], stated[1]);
  const Json fitted = run_phases(R"({"name": "x", "kind": "read", "size": "4 GB"})")["intervals"]["time_s"];
  EXPECT_LT(fitted[0], 1);
  EXPECT_GT(fitted[1], 4);
}

}  // namespace
}  // namespace epochcast::tests
