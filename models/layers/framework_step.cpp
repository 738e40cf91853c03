#include "models/layers/framework_step.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/input/text.hpp"
#include "models/layers/kernel_terms.hpp"

namespace epochcast::models {
namespace {

/// Layers on which frameworks differ alike: by their convolution library, or by what they fuse.
enum LayerClass : std::size_t { kProducts, kGrouped, kDepthwises, kNorms, kStreams, kStated, kLayerClasses };

LayerClass class_of(const Operation& operation) {
  switch (operation.op->family) {
    case OpFamily::kConv:
      if (operation.groups > 2 && operation.groups == operation.input[0]) return kDepthwises;
      return operation.groups > 2 ? kGrouped : kProducts;
    case OpFamily::kDense:
    case OpFamily::kMatmul:
    case OpFamily::kAttention:
    case OpFamily::kCoarse:
      return kProducts;
    case OpFamily::kNorm:
      return kNorms;
    case OpFamily::kTimed:
      return kStated;
    default:
      return kStreams;
  }
}

}  // namespace

std::string framework_family(std::string_view framework) {
  return lower_case(framework.substr(0, framework.find_first_of(" ;,(")));
}

FrameworkStep framework_step(const Workload& workload, const Device& device, const FrameworkSetup& setup,
                             const Calibration& calibration) {
  constexpr Seconds kDispatch{10e-6};
  constexpr Bandwidth kPageableCopy{6e9};
  const StepWork work = step_work(workload, device, setup.pass, calibration);
  const Network& network = *workload.network;
  std::array<Duration, kLayerClasses> times;
  double kernels = 0;
  // Adding slopes is slow, so layers that are alike are counted first.
  std::vector<std::pair<const LayerWork*, double>> alike(network.operations.size());
  for (std::size_t i = 0; i < work.layers.size(); ++i) {
    auto& [layer, count] = alike[network.layers[i].operation];
    layer = &work.layers[i];
    ++count;
    kernels += static_cast<double>(layer->kernels);
  }
  for (std::size_t i = 0; i < alike.size(); ++i) {
    const auto& [layer, count] = alike[i];
    times[class_of(network.operations[i])] += (layer->forward + layer->backward) * count;
  }
  if (setup.updates) times[work.optimizer_stated ? kStated : kStreams] += work.optimizer;

  const std::string family = framework_family(setup.framework);
  const std::string release = lower_case(setup.framework);
  const bool matrix = uses_matrix_units(device, setup.pass.precision);
  const bool half = PassShare{setup.pass.precision}.element() < Bytes(4);
  const auto effect = [&](std::string_view term, double family_sd, double release_sd) {
    return calibration.effect(fmt::format("networks.framework-{}.{}", family, term), family_sd) +
           calibration.effect(fmt::format("networks.release-{}.{}", release, term), release_sd);
  };
  Traced products = effect("products", 0.1, 0.1);
  if (matrix) products += effect("matrix_products", 0.1, 0.15);
  if (half && !matrix) products += effect("16-bit_products", 0.1, 0.2);
  Traced streams = effect("streams", 0.3, 0.2);
  if (half) streams += effect("16-bit_streams", 0.15, 0.2);
  // Tensor cores want channels last, and the library otherwise transposes to and fro.
  if (setup.channels_last && matrix) {
    products += calibration.effect("networks.channels-last.products", 0.3);
    streams += calibration.effect("networks.channels-last.streams", 0.3);
  }
  Duration busy = times[kProducts] * exp(products) + times[kStreams] * exp(streams) +
                  times[kNorms] * exp(streams + effect("norms", 0.2, 0.2));
  if (times[kGrouped].value() > 0) busy += times[kGrouped] * exp(products + effect("grouped", 0.2, 0.6));
  if (times[kDepthwises].value() > 0) {
    busy += times[kDepthwises] * exp(effect("depthwise", 0.2, 0.5) + (half ? effect("16-bit_depthwise", 0.1, 1) : 0));
  }

  // The host runs ahead of a GPU, so the slower of the two sets the pace, but for stretches in which the other does.
  // A CPU does both in turn.
  const Duration issuing = kDispatch * kernels * exp(effect("dispatch", 0.5, 0.5));
  const double overlap = device.kind == "cpu" ? 1 : 4;
  Duration time =
      times[kStated] + Duration(pow(pow(busy.amount(), overlap) + pow(issuing.amount(), overlap), 1 / overlap));
  if (setup.copies_input) {
    const Bytes batch =
        element_count(network.input) * setup.pass.local_batch * PassShare{setup.pass.precision}.element();
    time += batch / kPageableCopy * calibration.factor("networks.host.copy", 0.5);
  }
  return {time, issuing > busy, work.largest_batch};
}

}  // namespace epochcast::models
