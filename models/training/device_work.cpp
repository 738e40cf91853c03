#include "models/training/device_work.hpp"

#include <fmt/format.h>

namespace epochcast::models {
namespace {

constexpr Term kCompute{"compute", 0.1, 0.35, 0.45, 0.1, 0.11, 0.1, 0.05};
/// On top of kCompute, for kernels that only stream through memory, which fusion and layout change the most. It goes by
/// the kind of kernel: by what limits it, a step would jump where a faster device changed that.
constexpr Term kMemory{"memory", 0.05, 0.3, 0.6, 0.08, 0, 0.1};
constexpr Term kLaunch{"launch", 0.2, 0.6, 0.8, 0.15, 0.2, 0.1};
constexpr Term kHost{"host", 0.3, 0.5, 1.1, 0.3, 0.4};

void check_memory(const Scenario& scenario, const StepWork& work) {
  const Device& device = scenario.platform.node.device;
  if (work.memory <= device.memory) return;
  const std::string remedy = work.largest_batch > 0
                                 ? fmt::format("the largest batch that fits is {}", work.largest_batch)
                                 : "not even one sample fits; try model_parallel";
  scenario.input.fail("local_batch", fmt::format("a batch of {} needs {} on each device, but {} has {}; {}",
                                                 scenario.layout.local_batch, to_text(work.memory), device.name,
                                                 to_text(device.memory), remedy));
}

/// Devices with faster memory come with faster hosts and shorter kernel latencies: fixed costs go as a fitted power of
/// the memory bandwidth, about its cube root.
Traced generation_factor(const Device& device, const Calibration& calibration) {
  constexpr Bandwidth kReference{1.5e12};
  return pow(Traced(kReference / device.memory_bandwidth), 0.35 + calibration.effect("runs.all.generation", 0.2));
}

}  // namespace

DeviceWork device_work(const Scenario& scenario, const Calibration& calibration) {
  const Device& device = scenario.platform.node.device;
  const RunTerms terms(scenario, calibration);
  const PassSetup setup{scenario.precision, scenario.layout.local_batch, scenario.layout.model_parallel, terms.ideal()};
  DeviceWork result{step_work(*scenario.workload, device, setup, calibration)};
  check_memory(scenario, result.work);

  Traced compute = terms.factor(kCompute);
  Traced fixed;
  if (!terms.ideal()) {
    compute *= calibration.factor(stack_parameter(scenario.stack.name, scenario.calibrated_as, device), 0.03);
    // A network's own shapes suit one architecture, and one precision, better than another.
    for (const std::string_view with :
         {std::string_view(device.architecture), kPrecisionNames[static_cast<std::size_t>(scenario.precision)]}) {
      compute *= calibration.factor(fmt::format("runs.pair.{}.{}.compute", scenario.calibrated_as, with), 0.17);
    }
    // A network that is calibrated as another, such as a variant with other kernels, may suit the code less or more.
    if (const std::string& own = scenario.workload->name; own != scenario.calibrated_as)
      compute *= calibration.factor(fmt::format("runs.variant.{}.compute", own), 0.17);
    // Each release of a code tends to be quicker than the last, in its kernels and in its fixed costs.
    compute *= exp(calibration.effect("runs.all.compute_per_year", 0.1) * scenario.stack.age);
    fixed = exp(calibration.effect("runs.all.fixed_per_year", 0.2) * scenario.stack.age) *
            generation_factor(device, calibration);
  }
  const Traced memory = compute * terms.factor(kMemory);
  const Duration launch = Seconds(scenario.stack.graphs ? 2.5e-6 : 8e-6) * (fixed * terms.factor(kLaunch));

  Seconds stated;
  Seconds memory_bound;
  for (LayerWork& layer : result.work.layers) {
    if (!layer.stated) {
      // A backward pass has about two kernels for each of the forward pass.
      const Duration gaps = launch * (static_cast<double>(layer.kernels) / 3);
      const Traced factor = compute * (1 - layer.streamed) + memory * layer.streamed;
      layer.forward = layer.forward * factor + gaps;
      layer.backward = layer.backward * factor + 2 * gaps;
      result.launches += 3 * gaps.plain();
    }
    if (layer.stated || layer.memory_bound)
      (layer.stated ? stated : memory_bound) += layer.forward.plain() + layer.backward.plain();
    result.forward += layer.forward;
    result.backward += layer.backward;
  }
  if (!result.work.optimizer_stated) result.work.optimizer = result.work.optimizer * memory;
  const Seconds pass = result.pass().plain();
  if (2 * stated > pass) {
    result.limit = "the layers' stated times";
  } else {
    result.limit = 2 * memory_bound > pass ? "device memory bandwidth" : "device arithmetic";
    result.host = Seconds(device.kind == "cpu" ? 30e-3 : 1.5e-3) * (fixed * terms.factor(kHost));
  }
  return result;
}

}  // namespace epochcast::models
