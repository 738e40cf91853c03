#include "models/layers/framework_step.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/input/text.hpp"
#include "models/layers/kernel_terms.hpp"
#include "models/parameters/networks.hpp"

namespace epochcast::models {
namespace {

/// Layers on which frameworks differ alike: by their convolution library, or by what they fuse.
enum LayerClass : std::size_t {
  kProductLayers,
  kGroupedLayers,
  kDepthwises,
  kNormLayers,
  kStreamLayers,
  kStated,
  kLayerClasses
};

LayerClass class_of(const Operation& operation) {
  switch (operation.op->family) {
    case OpFamily::kConv:
      if (operation.groups > 2 && operation.groups == operation.input[0]) return kDepthwises;
      return operation.groups > 2 ? kGroupedLayers : kProductLayers;
    case OpFamily::kDense:
    case OpFamily::kMatmul:
    case OpFamily::kAttention:
    case OpFamily::kCoarse:
      return kProductLayers;
    case OpFamily::kNorm:
      return kNormLayers;
    case OpFamily::kTimed:
      return kStated;
    default:
      return kStreamLayers;
  }
}

}  // namespace

std::string framework_family(std::string_view framework) {
  return lower_case(framework.substr(0, framework.find_first_of(" ;,(")));
}

FrameworkStep framework_step(const Workload& workload, const Device& device, const FrameworkSetup& setup,
                             const Calibration& calibration) {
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
  if (setup.updates) times[work.optimizer_stated ? kStated : kStreamLayers] += work.optimizer;

  using namespace framework_term;
  const std::string family = "framework-" + framework_family(setup.framework);
  const std::string release = "release-" + lower_case(setup.framework);
  const bool matrix = uses_matrix_units(device, setup.pass.precision);
  const bool half = PassShare{setup.pass.precision}.element() < Bytes(4);
  const auto value = [&](const auto& term) {
    EffectSum sum(calibration, "networks");
    sum.add(term.spreads.all, {"host", term.name});
    sum.add(term.spreads.family, {family, term.name});
    sum.add(term.spreads.release, {release, term.name});
    // Tensor cores want channels last, and the library otherwise transposes to and fro.
    if (setup.channels_last && matrix) sum.add(term.spreads.layout, {"channels-last", term.name});
    return term.at(std::move(sum).total());
  };
  const Traced products = value(kProducts) * (matrix ? value(kMatrixProducts) : half ? value(kHalfProducts) : 1);
  const Traced streams = value(kStreams) * (half ? value(kHalfStreams) : 1);
  Duration busy = times[kProductLayers] * products + times[kStreamLayers] * streams +
                  times[kNormLayers] * (streams * value(kNorms));
  if (times[kGroupedLayers].value() > 0) busy += times[kGroupedLayers] * (products * value(kGrouped));
  if (times[kDepthwises].value() > 0)
    busy += times[kDepthwises] * (value(kDepthwise) * (half ? value(kHalfDepthwise) : 1));

  // The host runs ahead of a GPU, so the slower of the two sets the pace, but for stretches in which the other does.
  // A CPU does both in turn.
  const Duration issuing = value(kDispatch) * kernels;
  const double overlap = device.kind == "cpu" ? 1 : 4;
  Duration time =
      times[kStated] + Duration(pow(pow(busy.amount(), overlap) + pow(issuing.amount(), overlap), 1 / overlap));
  if (setup.copies_input) {
    const Bytes batch =
        element_count(network.input) * setup.pass.local_batch * PassShare{setup.pass.precision}.element();
    time += batch * value(kCopy);
  }
  return {time, issuing > busy, work.largest_batch};
}

}  // namespace epochcast::models
