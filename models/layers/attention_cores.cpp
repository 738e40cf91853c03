#include "models/layers/attention_cores.hpp"

#include <algorithm>
#include <optional>
#include <set>

namespace epochcast::models {
namespace {

/// Exports have about ten layers between the products.
constexpr std::size_t kMostLayersInCore = 40;
constexpr Operator kFusedAttention{"attention", OpFamily::kAttention, Keeps::kInput};
constexpr Operator kFusedAway{"fused", OpFamily::kView};

/// For each tensor that has memory of its own, the layers that read it or a view of it.
using Readers = std::vector<std::vector<std::size_t>>;

Readers readers_of_storage(const Network& network) {
  Readers readers(network.tensors.size());
  for (std::size_t i = 0; i < network.layers.size(); ++i) {
    for (const std::size_t input : network.layers[i].inputs) readers[network.tensors[input].storage].push_back(i);
  }
  return readers;
}

bool goes_over_scores(const Operation& operation, double scores) {
  const Operator& op = *operation.op;
  const bool streams = op.family == OpFamily::kPointwise || op.name == "softmax" || op.name == "reshape" ||
                       op.name == "avgpool";  // The mean over the heads, which MultiheadAttention returns.
  return streams && element_count(operation.output) <= scores;
}

/// Follows the result of a product through every layer that reads it.
std::optional<AttentionCore> core_from(std::size_t first, const Network& network, const Readers& readers) {
  const Operation& product = network.operation(network.layers[first]);
  const double scores = element_count(product.output);
  std::set<std::size_t> storages{network.layers[first].output};
  std::set<std::size_t> pending;
  const auto add_readers = [&](std::size_t storage) {
    if (readers[storage].size() > kMostLayersInCore) return false;
    pending.insert(readers[storage].begin(), readers[storage].end());
    return true;
  };
  if (!add_readers(network.layers[first].output)) return std::nullopt;
  AttentionCore core{first, first};
  bool softmax = false;
  for (; !pending.empty() && core.between.size() < kMostLayersInCore; pending.erase(pending.begin())) {
    const std::size_t index = *pending.begin();
    const NetworkLayer& layer = network.layers[index];
    const Operation& operation = network.operation(layer);
    if (operation.op->family == OpFamily::kMatmul) {
      const bool weighs_values = element_count(operation.input) == scores && operation.inner == product.output.back() &&
                                 !storages.contains(network.tensors[layer.inputs[1]].storage);
      if (!softmax || !weighs_values || core.values != first) return std::nullopt;
      core.values = index;
      continue;
    }
    if (!goes_over_scores(operation, scores)) return std::nullopt;
    softmax = softmax || operation.op->name == "softmax";
    core.between.push_back(index);
    const std::size_t storage = network.tensors[layer.output].storage;
    if (storages.insert(storage).second && !add_readers(storage)) return std::nullopt;
  }
  return pending.empty() && core.values != first ? std::optional(core) : std::nullopt;
}

}  // namespace

std::vector<AttentionCore> find_attention_cores(const Network& network) {
  const Readers readers = readers_of_storage(network);
  std::vector<AttentionCore> cores;
  std::set<std::size_t> taken;
  for (std::size_t i = 0; i < network.layers.size(); ++i) {
    if (network.operation(network.layers[i]).op->family != OpFamily::kMatmul || taken.contains(i)) continue;
    std::optional<AttentionCore> core = core_from(i, network, readers);
    if (!core || !taken.insert(core->values).second) continue;
    cores.push_back(std::move(*core));
  }
  return cores;
}

void fuse_attention_core(const AttentionCore& core, Network& network) {
  std::vector<std::size_t> absorbed = core.between;
  absorbed.push_back(core.scores);
  std::set<std::size_t> storages;
  for (const std::size_t index : absorbed) storages.insert(network.tensors[network.layers[index].output].storage);

  // Query, key and value, and then any masks and biases.
  NetworkLayer& last = network.layers[core.values];
  std::vector<std::size_t> inputs = network.layers[core.scores].inputs;
  inputs.push_back(last.inputs[1]);
  for (const std::size_t index : core.between) {
    for (const std::size_t input : network.layers[index].inputs) {
      if (!storages.contains(network.tensors[input].storage)) inputs.push_back(input);
    }
  }

  const Operation product = network.operations[network.layers[core.scores].operation];
  const Count queries = static_cast<Count>(element_count(product.input)) / product.groups / product.inner;
  Operation& fused = network.operations[last.operation];
  fused.op = &kFusedAttention;
  fused.input = {product.groups, queries, product.inner};
  fused.groups = product.groups;
  fused.fused = true;
  fused.read = 0;
  for (const std::size_t input : inputs) fused.read += network.tensors[input].elements;

  for (const std::size_t index : absorbed) {
    NetworkLayer& layer = network.layers[index];
    Operation& operation = network.operations[layer.operation];
    // Its weights, such as a table of biases, still have a gradient and an update.
    operation = {.op = &kFusedAway,
                 .input = product.input,
                 .output = product.input,
                 .parameters = operation.parameters,
                 .frozen_parameters = operation.frozen_parameters,
                 .execution = operation.execution};
    layer.inputs = {inputs[0]};
    network.tensors[layer.output] = network.tensors[inputs[0]];
  }
  last.inputs = std::move(inputs);
}

}  // namespace epochcast::models
