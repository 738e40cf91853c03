#include "models/layers/network_as_run.hpp"

#include <map>
#include <utility>

#include "models/layers/attention_cores.hpp"
#include "models/layers/checkpoints.hpp"

namespace epochcast::models {
namespace {

/// Undoes the sharing of operations, so that one layer can change alone.
Network with_an_operation_each(const Network& network) {
  Network copy = network;
  copy.operations.clear();
  for (NetworkLayer& layer : copy.layers) {
    copy.operations.push_back(network.operation(layer));
    layer.operation = copy.operations.size() - 1;
  }
  return copy;
}

void set_attention(Attention attention, Network& network) {
  for (Operation& operation : network.operations) {
    if (operation.op->family == OpFamily::kAttention) operation.fused = attention == Attention::kFused;
  }
  if (attention == Attention::kUnfused) return;
  for (const AttentionCore& core : find_attention_cores(network)) fuse_attention_core(core, network);
}

/// Fused attention keeps no scores, so it is not run again.
std::vector<std::size_t> attention_segments(const Network& network) {
  std::vector<std::size_t> segments(network.layers.size());
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const Operation& operation = network.operation(network.layers[i]);
    if (operation.op->family == OpFamily::kAttention && !operation.fused) segments[i] = i + 1;
  }
  for (const AttentionCore& core : find_attention_cores(network)) {
    segments[core.scores] = segments[core.values] = core.values + 1;
    for (const std::size_t index : core.between) segments[index] = core.values + 1;
  }
  return segments;
}

void set_recomputation(Recompute recompute, Network& network) {
  std::vector<std::size_t> segments(network.layers.size());
  if (recompute == Recompute::kSelective) segments = attention_segments(network);
  if (recompute == Recompute::kFull) {
    mark_kept_tensors(network);
    segments = checkpoint_segments(network);
  }
  for (std::size_t i = 0; i < segments.size(); ++i) {
    network.layers[i].segment = segments[i];
    network.operations[network.layers[i].operation].execution.recomputed = segments[i] != 0;
  }
}

}  // namespace

std::shared_ptr<const Network> network_as_run(const std::shared_ptr<const Network>& network,
                                              std::optional<Attention> attention, std::optional<Recompute> recompute) {
  if (!attention && !recompute) return network;
  // A fit or a search asks again and again, and this costs more than timing the layers.
  thread_local std::shared_ptr<const Network> last;
  thread_local std::map<std::pair<std::optional<Attention>, std::optional<Recompute>>, std::shared_ptr<const Network>>
      variants;
  if (std::exchange(last, network) != network) variants.clear();
  std::shared_ptr<const Network>& variant = variants[{attention, recompute}];
  if (variant) return variant;
  Network changed = with_an_operation_each(*network);
  if (attention) set_attention(*attention, changed);
  if (recompute) set_recomputation(*recompute, changed);
  mark_kept_tensors(changed);
  share_equal_operations(changed);
  variant = std::make_shared<const Network>(std::move(changed));
  return variant;
}

}  // namespace epochcast::models
