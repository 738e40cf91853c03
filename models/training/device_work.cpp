#include "models/training/device_work.hpp"

#include <fmt/format.h>

namespace epochcast::models {
namespace {

void check_memory(const Scenario& scenario, const StepWork& work) {
  const Device& device = scenario.platform.node.device;
  if (work.memory <= device.memory) return;
  const std::string remedy = work.largest_batch > 0
                                 ? fmt::format("the largest batch that fits is {}", work.largest_batch)
                                 : "not even one sample fits; try model_parallel";
  scenario.source.fail("local_batch", fmt::format("a batch of {} needs {} on each device, but {} has {}; {}",
                                                  scenario.layout.local_batch, to_text(work.memory), device.name,
                                                  to_text(device.memory), remedy));
}

/// Devices with faster memory come with faster hosts and shorter kernel latencies: fixed costs go as a fitted power of
/// the memory bandwidth, about its cube root.
Traced generation_factor(const Device& device, const RunTerms& terms) {
  constexpr Bandwidth kReference{1.5e12};
  return pow(Traced(kReference / device.memory_bandwidth), terms.value(run_term::kGeneration));
}

}  // namespace

DeviceWork device_work(const Scenario& scenario, const Calibration& calibration) {
  const Device& device = scenario.platform.node.device;
  const RunTerms terms(scenario, calibration);
  const PassSetup setup{scenario.precision, scenario.layout.local_batch, scenario.layout.model_parallel, terms.ideal()};
  DeviceWork result{step_work(*scenario.workload, device, setup, calibration)};
  check_memory(scenario, result.work);

  // Each release of a code tends to be quicker than the last, in its kernels and in its fixed costs.
  const Traced compute =
      terms.value(run_term::kCompute) * exp(terms.value(run_term::kComputePerYear) * scenario.stack.age);
  const Traced fixed =
      exp(terms.value(run_term::kFixedPerYear) * scenario.stack.age) * generation_factor(device, terms);
  const Traced memory = compute * terms.value(run_term::kMemory);
  const Duration launch = terms.overhead(scenario.stack.graphs ? run_term::kGraphLaunch : run_term::kLaunch) * fixed;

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
    result.host = terms.overhead(device.kind == "cpu" ? run_term::kCpuHost : run_term::kHost) * fixed;
  }
  return result;
}

}  // namespace epochcast::models
