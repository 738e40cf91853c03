#include "models/parallel/memory.hpp"

#include <algorithm>

#include "models/parallel/pipeline_schedule.hpp"
#include "models/parallel/rank_grid.hpp"

namespace epochcast::models {
namespace {

/// The most that a stage keeps for backward passes, given what each chunk keeps of a micro-batch.
Bytes peak_activations(const Layout& layout, Count stage, const std::vector<Bytes>& kept) {
  const Parallelism& parallel = layout.parallel;
  if (parallel.schedule == PipelineSchedule::kGpipe) return kept[stage] * layout.grad_accumulation;
  const PassKind frees =
      parallel.schedule == PipelineSchedule::kZeroBubble ? PassKind::kWeightGradient : PassKind::kBackward;
  Bytes held, peak;
  for (const StagePass& pass :
       stage_order(parallel, stage, micro_batches_to_list(parallel, layout.grad_accumulation))) {
    if (pass.kind == PassKind::kForward) held += kept[pass.chunk];
    if (pass.kind == frees) held = held - kept[pass.chunk];
    peak = std::max(peak, held);
  }
  return peak;
}

/// Adds the weights, gradients and state of some parameters, of which each rank of a group of `shards` holds a part.
void add_parameters(DeviceMemory& memory, double trained, double frozen, Count shards, const BytesPerParameter& bytes,
                    const Parallelism& parallel) {
  const ShardTraffic traffic(parallel);
  const double part = 1 / static_cast<double>(shards);
  // A frozen weight needs no other form than the one that the products use.
  const Bytes frozen_weight = bytes.narrow.value() > 0 ? bytes.narrow / 2 : bytes.weight;
  memory.weights += traffic.gathers_each_pass ? (trained + frozen) * part * bytes.weight
                                              : trained * (bytes.weight + bytes.narrow) + frozen * frozen_weight;
  memory.gradients += trained * bytes.gradient * (traffic.scatters_each_pass ? part : 1);
  memory.optimizer += trained * bytes.state * part;
}

}  // namespace

ShardTraffic::ShardTraffic(const Parallelism& parallel)
    // A pipeline would gather and scatter for every micro-batch, so there full sharding holds both for the whole step.
    : gathers_once(parallel.sharding != Sharding::kNone &&
                   (parallel.sharding != Sharding::kFull || parallel.pipeline > 1)),
      gathers_each_pass(parallel.sharding == Sharding::kFull && parallel.pipeline == 1),
      scatters_each_pass(parallel.sharding == Sharding::kGradients || gathers_each_pass) {}

DeviceMemory peak_memory(const ModelBlocks& model, const Layout& layout) {
  const Parallelism& parallel = layout.parallel;
  const RankGrid grid(layout);
  const ShardTraffic traffic(parallel);
  const bool sharded = grid.dense.shard.size > 1;
  std::vector<Bytes> kept(model.chunks.size());
  DeviceMemory fullest;
  for (Count stage = 0; stage < parallel.pipeline; ++stage) {
    DeviceMemory memory{.stage = stage};
    for (Count chunk = stage; chunk < parallel.chunks(); chunk += parallel.pipeline) {
      for (const auto& [block, count] : model.chunks[chunk]) {
        const BlockSize& size = model.sizes[block];
        const auto times = static_cast<double>(count);
        add_parameters(memory, times * size.parameters, times * size.frozen, grid.dense.shard.size, model.bytes,
                       parallel);
        add_parameters(memory, times * size.expert_parameters, times * size.frozen_experts, grid.experts.shard.size,
                       model.bytes, parallel);
        kept[chunk] += size.kept * times;
        const double trained = size.parameters + size.expert_parameters;
        Bytes working = size.live;
        // The block that runs and the one that is prefetched.
        if (sharded && traffic.gathers_each_pass)
          working += 2 * (trained + size.frozen + size.frozen_experts) * model.bytes.weight;
        if (sharded && traffic.scatters_each_pass) working += trained * model.bytes.gradient;
        memory.working = std::max(memory.working, working);
      }
    }
    memory.activations = peak_activations(layout, stage, kept);
    memory.workspace = model.workspace + memory.total() * model.slack;
    if (stage == 0 || memory.total() > fullest.total()) fullest = memory;
  }
  return fullest;
}

}  // namespace epochcast::models
