#include "models/layers/framework.hpp"

#include <array>
#include <utility>
#include <vector>

#include "models/layers/network.hpp"

namespace epochcast::models {
namespace {

/// Of a layer's launches: a backward pass has about two kernels for each of the forward pass.
constexpr double kForwardShare = 1.0 / 3;

/// The slowdowns of an operation's two sorts of kernel.
struct OperationSlowdowns {
  const Traced &products, &streams;
};

OperationSlowdowns slowdowns_of(const Operation& operation, const Framework::Slowdowns& slowdown) {
  switch (operation.op->family) {
    case OpFamily::kConv:
      if (operation.window.size() >= 3 && slowdown.volumes) return {*slowdown.volumes, slowdown.attached};
      if (operation.groups <= 2) return {slowdown.products, slowdown.attached};
      return {slowdown.grouped, operation.groups == operation.input[0] ? slowdown.depthwise : slowdown.attached};
    case OpFamily::kDense:
    case OpFamily::kMatmul:
    case OpFamily::kAttention:
    case OpFamily::kCoarse:
      return {slowdown.products, slowdown.attached};
    case OpFamily::kNorm:
      return {slowdown.products, slowdown.norms};
    default:
      return {slowdown.products, slowdown.streams};
  }
}

/// The layers that run one operation. Adding slopes is slow, so they are costed once.
struct AlikeLayers {
  const LayerWork* layer = nullptr;
  double count = 0;
  Duration forward, backward;  ///< Of one of them.
};

void set_layer_times(const Network& network, std::vector<AlikeLayers> operations, const Duration& wait_per_kernel,
                     std::vector<LayerWork>& layers) {
  for (AlikeLayers& alike : operations) {
    if (alike.layer == nullptr) continue;
    const auto kernels = static_cast<double>(alike.layer->kernels);
    alike.forward += wait_per_kernel * (kernels * kForwardShare);
    alike.backward += wait_per_kernel * (kernels * (1 - kForwardShare));
  }
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (layers[i].stated) continue;
    layers[i].forward = operations[network.layers[i].operation].forward;
    layers[i].backward = operations[network.layers[i].operation].backward;
  }
}

}  // namespace

Duration waiting_time(const Duration& running, const Duration& issuing, double overlap) {
  if (overlap == 1 || issuing.value() == 0) return issuing;
  return Duration(pow(pow(running.amount(), overlap) + pow(issuing.amount(), overlap), 1 / overlap)) - running;
}

DeviceWork run_in_framework(const Network& listed, StepWork work, const Framework& framework, LayerDetail detail) {
  DeviceWork result{std::move(work)};
  const Network& network = result.work.network ? *result.work.network : listed;
  std::vector<LayerWork>& layers = result.work.layers;
  std::vector<AlikeLayers> operations(network.operations.size());
  for (std::size_t i = 0; i < layers.size(); ++i) {
    AlikeLayers& alike = operations[network.layers[i].operation];
    alike.layer = &layers[i];
    ++alike.count;
  }

  Seconds stated_forward;
  Seconds stated_backward;
  Savings savings;
  double kernels = 0;
  double with_weights = 0;
  for (std::size_t i = 0; i < operations.size(); ++i) {
    auto& [layer, count, forward, backward] = operations[i];
    if (layer == nullptr) continue;
    if (layer->stated) {
      stated_forward += layer->forward.plain() * count;
      stated_backward += layer->backward.plain() * count;
      continue;
    }
    const auto [products, streams] = slowdowns_of(network.operations[i], framework.slowdown);
    const Traced slowdown =
        layer->streamed == 1 ? streams : products * (1 - layer->streamed) + streams * layer->streamed;
    forward = layer->forward * slowdown;
    backward = layer->backward * slowdown;
    result.forward += forward * count;
    result.backward += backward * count;
    savings.add(layer->product_savings, count * products.value());
    savings.add(layer->stream_savings, count * streams.value());
    kernels += count * static_cast<double>(layer->kernels);
    if (layer->gradient.value() > 0) with_weights += count;
  }

  Duration running = result.pass();
  const Seconds layers_running = running.plain();
  if (!result.work.optimizer_stated) {
    result.work.optimizer = result.work.optimizer * framework.slowdown.streams;
    running += result.work.optimizer;
  }
  const Duration issuing = framework.launch * kernels;
  const Duration waiting = waiting_time(running, issuing, framework.overlap);
  result.forward += stated_forward + waiting * kForwardShare;
  result.backward += stated_backward + waiting * (1 - kForwardShare);
  if (detail == LayerDetail::kSumsOnly) {
    layers.clear();
  } else {
    set_layer_times(network, std::move(operations), kernels > 0 ? waiting / kernels : Duration(), layers);
  }

  result.launches = waiting.plain();
  result.launch_bound = issuing > running;
  if (stated_forward + stated_backward > layers_running + waiting.plain()) {
    result.limit = ComputeLimit::kStatedTimes;
  } else {
    result.limit = savings.memory_bound() ? ComputeLimit::kMemoryBandwidth : ComputeLimit::kArithmetic;
    result.host = framework.host;
    if (!result.work.optimizer_stated) result.update = framework.update * with_weights;
  }
  return result;
}

}  // namespace epochcast::models
