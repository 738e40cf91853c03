#include "models/layers/framework.hpp"

#include <algorithm>
#include <cmath>

#include "tests/models/layers/layer_fixtures.hpp"

namespace epochcast::tests {
namespace {

DeviceWork on_v100(const Workload& workload, const Framework& framework) {
  const StepWork work = step_work(workload, device_in_catalog("v100-sxm2"), {.local_batch = 8}, {});
  return run_in_framework(*workload.network, work, framework);
}

TEST(Framework, LaunchesAddToKernelsOrHideBehindThem) {
  const Workload resnet = workload_in_catalog("resnet18");
  const DeviceWork bare = on_v100(resnet, {});
  double kernels = 0;
  for (const LayerWork& layer : bare.work.layers) kernels += static_cast<double>(layer.kernels);
  const Duration running = bare.pass() + bare.work.optimizer;
  const Duration launch = running / kernels;
  for (const double overlap : {1.0, 4.0}) {
    const DeviceWork work = on_v100(resnet, {.launch = launch, .overlap = overlap});
    EXPECT_NEAR(((work.pass() + work.work.optimizer) / running).value(), std::pow(2, 1 / overlap), 1e-9);
    EXPECT_NEAR(work.pass().value() - work.launches.value(), bare.pass().value(), 1e-12);
    EXPECT_NEAR(kernel_seconds(work.work).value(), (work.pass() + work.work.optimizer).value(), 1e-12);
  }
  EXPECT_TRUE(on_v100(resnet, {.launch = 2 * launch}).launch_bound);
  EXPECT_FALSE(on_v100(resnet, {.launch = launch / 2}).launch_bound);
}

TEST(Framework, EachClassOfKernelHasItsOwnSlowdown) {
  const Workload workload = workload_of_layers("[64, 32, 32]", R"(
      {"op": "conv", "channels": 64, "kernel": 3, "bias": false},
      {"op": "conv", "channels": 64, "kernel": 3, "groups": 4, "bias": false},
      {"op": "conv", "channels": 64, "kernel": 3, "groups": 64, "bias": false},
      {"op": "batchnorm"}, {"op": "relu"}, {"op": "timed", "forward": "1 us", "backward": "2 us"})");
  const DeviceWork bare = on_v100(workload, {});
  const DeviceWork slow =
      on_v100(workload, {.slowdown = {.products = 2, .grouped = 3, .depthwise = 4, .norms = 5, .streams = 6}});
  const std::vector<double> expected{2, 3, 4, 5, 6, 1};
  for (std::size_t i = 0; i < expected.size(); ++i) {
    EXPECT_NEAR((slow.work.layers[i].forward / bare.work.layers[i].forward).value(), expected[i], 1e-9) << i;
  }
}

TEST(Framework, StatedTimesHoldTheHostsToo) {
  const Workload workload = workload_of_layers("[1]", R"({"op": "timed", "forward": "1 ms", "backward": "2 ms"})");
  const DeviceWork work = on_v100(workload, {.launch = Seconds(1), .overlap = 4, .host = Seconds(1)});
  EXPECT_DOUBLE_EQ((work.pass() + work.host).value(), 3e-3);
  EXPECT_EQ(work.limit, ComputeLimit::kStatedTimes);
}

TEST(Framework, TheLimitIsTheRateWhoseRiseShortensThePassMost) {
  const Calibration calibration = Calibration::shipped().tracing("");
  for (const char* device_name : {"p100-pcie", "v100-sxm2", "a100-sxm4-80gb", "h100-sxm5", "a64fx"}) {
    const Device device = device_in_catalog(device_name);
    for (const char* name : {"cosmoflow", "deepcam", "opencatalyst", "bert-base", "resnet50", "mobilenet-v2"}) {
      const Workload workload = workload_in_catalog(name);
      for (const PassSetup& setup : {PassSetup{Precision::kFp32, 2}, PassSetup{Precision::kMixedFp16, 32},
                                     PassSetup{Precision::kMixedFp16, 8, 1, true}}) {
        const auto improved = [&](double arithmetic, double bandwidth) {
          Device better = device;
          for (FlopRate& peak : better.peaks) peak = peak * arithmetic;
          better.memory_bandwidth = better.memory_bandwidth * bandwidth;
          return run_in_framework(*workload.network, step_work(workload, better, setup, calibration),
                                  {.slowdown = {.norms = 0.5, .attached = 0.5, .streams = 0.5}});
        };
        const DeviceWork work = improved(1, 1);
        for (const double rise : {1.1, 1.5, 2.0}) {
          const double by_arithmetic = (work.pass() - improved(rise, 1).pass()).value();
          const double by_bandwidth = (work.pass() - improved(1, rise).pass()).value();
          EXPECT_GE(work.limit == ComputeLimit::kArithmetic ? by_arithmetic : by_bandwidth,
                    0.9 * std::max(by_arithmetic, by_bandwidth))
              << name << " on " << device_name << ", batch " << setup.local_batch << ", rise " << rise;
        }
      }
    }
  }
}

}  // namespace
}  // namespace epochcast::tests
