#include <cmath>
#include <random>

#include "core/fit/posterior.hpp"
#include "core/input/catalog.hpp"
#include "models/layers/tiling.hpp"
#include "tests/models/layers/layer_fixtures.hpp"

namespace epochcast::tests {
namespace {

Device round_device() {
  return load_device(json_input(R"({"peak": {"fp32": "10 TFLOP/s"}, "memory": "1 GB", "memory_bandwidth": "1 TB/s"})"));
}

double shipped_seconds(const Workload& workload, const Device& device, const PassSetup& setup) {
  return kernel_seconds(step_work(workload, device, setup, Calibration::shipped().tracing(""))).value();
}

TEST(StepWork, IdealIsTheRoofline) {
  const Workload workload =
      workload_of_layers("[1000]", R"({"op":"dense","features":1000,"bias":false,"then":["relu"]})");
  const StepWork work =
      step_work(workload, round_device(), {.local_batch = 1000, .ideal = true}, Calibration::shipped());
  EXPECT_DOUBLE_EQ(work.layers[0].forward.value(), 2e9 / 10e12);
  EXPECT_FALSE(work.layers[0].memory_bound());
  EXPECT_EQ(work.layers[0].gradient, Bytes(4e6));
  EXPECT_DOUBLE_EQ(work.layers[1].forward.value(), 2 * 4e6 / 1e12);
  EXPECT_DOUBLE_EQ(work.layers[1].backward.value(), 3 * 4e6 / 1e12);
  EXPECT_TRUE(work.layers[1].memory_bound());
  EXPECT_DOUBLE_EQ(work.optimizer.value(), 5 * 4e6 / 1e12);
  EXPECT_TRUE(kernel_seconds(work).slopes().empty());
}

TEST(StepWork, TimedLayersAreAsStatedWhateverTheBatch) {
  const Workload workload = workload_of_layers(
      "[1]", R"({"op":"timed","repeat":4,"forward":"6.25 ms","backward":"12 ms","gradient":"50 MB"})",
      R"(,"optimizer_time":"1 ms")");
  const StepWork work = step_work(workload, round_device(), {.local_batch = 999}, Calibration::shipped());
  EXPECT_DOUBLE_EQ(kernel_seconds(work).value(), 0.074);
  EXPECT_EQ(work.layers[3].gradient, Bytes(50e6));
  EXPECT_TRUE(work.layers[3].stated && work.optimizer_stated);
  EXPECT_EQ(work.memory, Bytes(0));
}

TEST(StepWork, MemoryIsWeightsStatesAndWhatTheBackwardPassKeeps) {
  const Workload workload = workload_of_layers(
      "[1000]", R"({"op":"dense","features":2000,"bias":false,"then":["relu"]})", R"(,"optimizer":"adam")");
  const auto at_batch = [&](Count batch) { return step_work(workload, round_device(), {.local_batch = batch}, {}); };
  // 16 B a parameter. A sample keeps its input and the activation's output, and has two gradients of 2,000 at a time.
  EXPECT_EQ(at_batch(10).memory, Bytes(32e6 + 10 * 28e3));
  const Count largest = at_batch(1).largest_batch;
  EXPECT_LE(at_batch(largest).memory, Bytes(1e9));
  EXPECT_GT(at_batch(largest + 1).memory, Bytes(1e9));
}

TEST(StepWork, ARecomputedBlockKeepsOnlyItsInput) {
  const Workload workload = workload_of_layers("[100]", R"({"repeat":3,"layers":[
      {"op":"dense","features":400,"then":["gelu"]},{"op":"dense","features":100}]})");
  const auto kept = [&](Recompute recompute) {
    const StepWork work = step_work(workload, round_device(), {.local_batch = 2, .recompute = recompute}, {});
    Bytes sum;
    for (const LayerWork& layer : work.layers) sum += layer.kept;
    return sum;
  };
  EXPECT_EQ(kept(Recompute::kNone), Bytes(2 * 4 * 3 * 900));
  EXPECT_EQ(kept(Recompute::kFull), Bytes(2 * 4 * 3 * 100));
}

TEST(StepWork, ACutWithinAResidualBlockAlsoSendsTheSkip) {
  const Workload workload = workload_of_layers("[10]", R"({"name":"skip","op":"dense","features":100},
      {"op":"dense","features":400},{"op":"dense","features":100},{"op":"add","from":["previous","skip"]})");
  std::vector<double> sent;
  for (const LayerWork& layer : step_work(workload, round_device(), {}, {}).layers)
    sent.push_back(layer.output.value());
  EXPECT_EQ(sent, (std::vector<double>{4 * 100, 4 * 500, 4 * 200, 4 * 100}));
}

TEST(StepWork, AFrozenBackboneHoldsOnlyItsWeights) {
  const Workload workload =
      workload_of_layers("[1000]", R"({"op":"dense","features":2000,"bias":false,"then":["relu"],"frozen":true},
      {"op":"dense","features":10,"bias":false})",
                         R"(,"optimizer":"adam")");
  const StepWork work = step_work(workload, round_device(), {.local_batch = 10, .ideal = true}, {});
  // 4 B a frozen parameter and 16 B a trained one. A sample keeps the head's input, and has two gradients at a time.
  EXPECT_EQ(work.memory, Bytes(4 * 2e6 + 16 * 2e4 + 10 * 4 * (2000 + 2 * 2000)));
  EXPECT_EQ(work.layers[0].gradient, Bytes(0));
  EXPECT_EQ(work.layers[0].backward.value() + work.layers[1].backward.value(), 0);
}

TEST(StepWork, BatchesThatPeopleRanFitAndTwiceThemDoNot) {
  // Lambda's benchmarks of ResNet-50 take about the largest batch that the device allows.
  const Workload resnet = workload_in_catalog("resnet50");
  for (const auto& [name, precision, batch] : {std::tuple("v100-sxm2", Precision::kMixedFp16, 256),
                                               {"a100-sxm4-80gb", Precision::kTf32, 720},
                                               {"rtx-3090", Precision::kMixedFp16, 448},
                                               {"gtx-1080ti", Precision::kFp32, 100}}) {
    const Count largest = step_work(resnet, device_in_catalog(name), {precision}, {}).largest_batch;
    EXPECT_GE(largest, batch) << name;
    EXPECT_LT(largest, 2 * batch) << name;
  }
}

TEST(StepWork, SplittingASampleDividesItsConvolutionsAndAddsHalos) {
  const Workload cosmoflow = workload_in_catalog("cosmoflow");
  const auto split = [&](Count devices) {
    return step_work(cosmoflow, round_device(), {.model_parallel = devices, .ideal = true}, {});
  };
  const StepWork whole = split(1);
  const StepWork part = split(16);
  EXPECT_THAT(part.grid, testing::ElementsAre(4, 4));
  EXPECT_DOUBLE_EQ(part.layers[0].forward.value(), whole.layers[0].forward.value() / 16);
  EXPECT_EQ(part.layers[0].halo, Bytes(4 * 32 * 128 * 4));
  EXPECT_EQ(whole.layers[0].halo, Bytes(0));
  EXPECT_EQ(part.layers[2].halo, Bytes(0)) << "pooling windows do not overlap";
  EXPECT_EQ(part.layers[16].forward, whole.layers[16].forward) << "dense layers are repeated on every device";
  EXPECT_EQ(part.layers[0].gradient, whole.layers[0].gradient);
  EXPECT_THAT(refusal([&] { return split(131); }), testing::HasSubstr("model_parallel"));
}

TEST(StepWork, CoarseLayersSplitTheirWorkButNotTheirLaunches) {
  const Workload workload =
      workload_of_layers("[1]", R"({"op":"coarse","flops":"8 TFLOP","kernels":100,"exchange":"8 MB"})");
  const LayerWork part = step_work(workload, round_device(), {.model_parallel = 8, .ideal = true}, {}).layers[0];
  EXPECT_DOUBLE_EQ(part.forward.value(), 0.1);
  EXPECT_EQ(part.kernels, 300);
  EXPECT_EQ(part.halo, Bytes(1e6));
}

TEST(StepWork, RecomputedGroupsKeepTheirInputsAndTakeTurns) {
  const auto per_sample = [](bool recompute) {
    const Workload workload = workload_of_layers("[100]", fmt::format(R"({{"repeat":5,"recompute":{},"layers":[
        {{"op":"dense","features":400,"then":["relu"]}},{{"op":"dense","features":100}}]}})",
                                                                      recompute));
    const auto memory = [&](Count batch) {
      return step_work(workload, round_device(), {.local_batch = batch}, {}).memory;
    };
    return memory(2) - memory(1);
  };
  // Each group has an input of 100 and a hidden tensor of 400, and there are two gradients of 400 at a time.
  EXPECT_EQ(per_sample(false), Bytes(4 * (5 * 100 + 5 * 400 + 2 * 400)));
  EXPECT_EQ(per_sample(true), Bytes(4 * (5 * 100 + 400 + 2 * 400)));
}

TEST(StepWork, EveryForwardPassTakesItsTimeAndItsLaunches) {
  const Workload workload =
      workload_of_layers("[1000]", R"({"op":"dense","features":1000,"bias":false,"forward_passes":3})");
  const LayerWork work = step_work(workload, round_device(), {.local_batch = 1000, .ideal = true}, {}).layers[0];
  EXPECT_DOUBLE_EQ(work.forward.value(), 3 * 2e9 / 10e12);
  EXPECT_DOUBLE_EQ(work.backward.value(), 2e9 / 10e12);
  EXPECT_EQ(work.kernels, 4);
}

TEST(StepWork, SplittingByRowsDividesProductsAndExchangesTensors) {
  const Workload workload =
      workload_of_layers("[4000,1000]", R"({"split":"rows","forward_passes":2,"recompute":true,"layers":[
      {"op":"dense","features":1000,"bias":false,"then":["all-to-all","all-gather"]}]},
      {"op":"dense","features":1000,"bias":false,"split":"none"})");
  const StepWork part = step_work(workload, round_device(), {.model_parallel = 4, .ideal = true}, {});
  EXPECT_DOUBLE_EQ(part.layers[0].forward.value(), 2 * 2e9 / 10e12);
  EXPECT_DOUBLE_EQ(part.layers[3].forward.value(), 8e9 / 10e12);
  EXPECT_FALSE(part.layers[1].rows.gathers);
  EXPECT_EQ(part.layers[1].rows.bytes, Bytes(4e6));
  EXPECT_TRUE(part.layers[2].rows.gathers);
  EXPECT_EQ(part.layers[2].rows.bytes, Bytes(16e6));
  EXPECT_EQ(2 * part.layers[2].rows.times, 4) << "twice forward, once recomputed and once backward";
  EXPECT_EQ(step_work(workload, round_device(), {.ideal = true}, {}).layers[2].rows.times, 0);
}

TEST(StepWork, OpenFoldGainsLessThanItsSplit) {
  const Workload openfold = workload_in_catalog("openfold");
  const Device device = device_in_catalog("h100-sxm5");
  const double gain = shipped_seconds(openfold, device, {Precision::kBf16}) /
                      shipped_seconds(openfold, device, {Precision::kBf16, 1, 8});
  EXPECT_GT(gain, 2);
  EXPECT_LT(gain, 7);
}

TEST(StepWork, UnderTheIdealStackAFasterDeviceIsNeverSlower) {
  const Workload deepcam = workload_in_catalog("deepcam");
  std::mt19937 random(1);
  std::uniform_real_distribution<double> gain(1, 3);
  for (const std::string_view name : catalog_names("device")) {
    const Device device = device_in_catalog(name);
    Device faster = device;
    for (FlopRate& peak : faster.peaks) peak = peak * gain(random);
    faster.memory_bandwidth = faster.memory_bandwidth * gain(random);
    const PassSetup setup{static_cast<Precision>(random() % kPrecisionNames.size()), 2, 1, true};
    EXPECT_LT(shipped_seconds(deepcam, faster, setup), shipped_seconds(deepcam, device, setup)) << name;
  }
}

TEST(StepWork, EveryDeviceAndPrecisionGivesTimesThatGrowWithTheBatch) {
  for (const std::string_view network : {"cosmoflow", "deepcam", "opencatalyst", "resnext50-32x4d"}) {
    const Workload workload = workload_in_catalog(network);
    for (const std::string_view name : catalog_names("device")) {
      const Device device = device_in_catalog(name);
      for (const Precision precision : {Precision::kFp64, Precision::kFp32, Precision::kTf32, Precision::kMixedFp16}) {
        const double one = shipped_seconds(workload, device, {precision, 1});
        const double sixteen = shipped_seconds(workload, device, {precision, 16});
        EXPECT_GT(sixteen, one) << network << " on " << name;
        EXPECT_LT(sixteen, 17 * one) << network << " on " << name;
        // Winograd alone beats the roofline.
        EXPECT_GT(sixteen, 0.9 * shipped_seconds(workload, device, {precision, 16, 1, true}))
            << network << " on " << name;
      }
    }
  }
}

TEST(StepWork, SlopesAreThoseOfFiniteDifferences) {
  const Workload workload = workload_of_layers("[3,56,56]", R"({"op":"conv","channels":64,"kernel":3,"stride":2},
      {"op":"conv","channels":64,"kernel":3,"then":["batchnorm","flatten"]},{"op":"dense","features":10})");
  const auto seconds = [&](const Calibration& calibration) {
    return kernel_seconds(step_work(workload, device_in_catalog("v100-sxm2"), {.local_batch = 32}, calibration));
  };
  const Traced base = seconds(Calibration().tracing("networks"));
  ASSERT_GT(base.slopes().size(), 5U);
  for (const auto& [parameter, slope] : base.slopes()) {
    const double moved = seconds(Calibration().with("networks", {{{parameter, 1e-6}}}).tracing("")).value();
    EXPECT_NEAR((moved - base.value()) / 1e-6, slope, 1e-5 * base.value()) << parameter->name;
  }
}

TEST(StepWork, TheLessIsKnownOfADeviceTheWiderItsInterval) {
  const Calibration shipped = Calibration::shipped();
  const auto variance = [&](std::string_view device) {
    const Traced time = log(kernel_seconds(
        step_work(workload_in_catalog("vgg16"), load_device(json_input(device)), {.local_batch = 32}, shipped)));
    return shipped.variance(time, "layers") + shipped.variance(time, "networks");
  };
  const double measured = variance(R"("v100-sxm2")");
  EXPECT_GT(variance(R"({"like": "v100-sxm2"})"), 2 * measured);
  EXPECT_GT(variance(R"({"peak": {"fp32": "15.7 TFLOP/s"}, "memory": "16 GB", "memory_bandwidth": "900 GB/s"})"),
            2 * measured);
}

TEST(Tiling, OneTileTooManyCostsAWave) {
  const Tiling full = choose_tiling({128, 128 * 800, 4096}, 80, true, false);
  EXPECT_EQ(full.padding * full.waves * full.reuse, 1);
  const Tiling over = choose_tiling({128, 128 * 801, 4096}, 80, true, false);
  EXPECT_DOUBLE_EQ(over.waves, 11.0 * 80 / 801);
  EXPECT_DOUBLE_EQ(choose_tiling({8, 128 * 800, 4096}, 80, false, false).padding, 4);
}

TEST(Tiling, ALongSumWithASmallResultIsSplit) {
  EXPECT_EQ(choose_tiling({32, 128, 1e6}, 80, false, false).waves, 80);
  EXPECT_LT(choose_tiling({32, 128, 1e6}, 80, false, true).waves, 1.3);
}

}  // namespace
}  // namespace epochcast::tests
