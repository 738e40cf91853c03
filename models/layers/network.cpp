#include "models/layers/network.hpp"

#include <fmt/format.h>

#include <map>
#include <utility>

namespace epochcast::models {
namespace {

void count_passed_on(Network& network) {
  std::vector<std::size_t> last_reader(network.tensors.size());
  for (std::size_t i = 0; i < network.layers.size(); ++i) {
    for (const std::size_t input : network.layers[i].inputs) last_reader[network.tensors[input].storage] = i;
  }
  std::vector<double> freed(network.layers.size());
  double alive = 0;
  for (std::size_t i = 0; i < network.layers.size(); ++i) {
    NetworkLayer& layer = network.layers[i];
    if (const std::size_t last = last_reader[layer.output]; last > i) {
      alive += network.tensors[layer.output].elements;
      freed[last] += network.tensors[layer.output].elements;
    }
    alive -= freed[i];
    layer.passed_on = alive;
  }
}

}  // namespace

double element_count(std::span<const Count> shape) {
  double product = 1;
  for (const Count extent : shape) product *= static_cast<double>(extent);
  return product;
}

std::string shape_text(const TensorShape& shape) { return fmt::format("{}", fmt::join(shape, "x")); }

void mark_kept_tensors(Network& network) {
  count_passed_on(network);
  std::vector<NetworkLayer*> maker(network.tensors.size());
  std::vector<bool> kept_input(network.tensors.size());
  for (NetworkLayer& layer : network.layers) {
    const Operation& operation = network.operation(layer);
    const Operator& op = *operation.op;
    // A product with fixed weights passes its gradient on without looking at its input.
    const bool linear = op.family == OpFamily::kConv || op.family == OpFamily::kDense;
    const bool needs_inputs = op.keeps == Keeps::kInput && (linear ? operation.weight_gradient : operation.learns());
    for (const std::size_t input : layer.inputs) {
      const std::size_t storage = network.tensors[input].storage;
      NetworkLayer* source = maker[storage];
      // A recomputed group needs what it reads from outside, and what others need of it outlasts it.
      const bool crosses = (source != nullptr ? source->segment : 0) != layer.segment;
      if (!needs_inputs && !(crosses && layer.segment != 0)) continue;
      if (source == nullptr) {
        kept_input[storage] = true;
      } else {
        source->kept = true;
        source->lasting = source->lasting || crosses || source->segment == 0;
      }
    }
    maker[layer.output] = &layer;
    layer.kept = (op.keeps == Keeps::kOutput || operation.fused) && operation.learns();
    layer.lasting = layer.kept && layer.segment == 0;
  }
  network.kept_inputs = 0;
  for (std::size_t i = 0; i < kept_input.size(); ++i)
    network.kept_inputs += kept_input[i] ? network.tensors[i].elements : 0;
}

void share_equal_operations(Network& network) {
  const std::vector<Operation> listed = std::exchange(network.operations, {});
  std::map<Operation, std::size_t> distinct;
  for (NetworkLayer& layer : network.layers) {
    const auto [found, fresh] = distinct.try_emplace(listed[layer.operation], distinct.size());
    if (fresh) network.operations.push_back(found->first);
    layer.operation = found->second;
  }
}

}  // namespace epochcast::models
