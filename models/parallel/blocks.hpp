#pragma once

#include <array>
#include <vector>

#include "core/quantity.hpp"
#include "models/collectives/schedule.hpp"
#include "models/graph/limit.hpp"
#include "models/layers/framework.hpp"
#include "models/parallel/parallelism.hpp"

namespace epochcast::models {

// A block is a piece of a model that a pipeline does not cut, and whose weights are gathered together: a transformer's
// layer, or some layers of a list. All figures are those of one rank and one micro-batch.

struct BlockSize {
  double parameters = 0, expert_parameters = 0;  ///< Trained, before any sharding.
  double frozen = 0, frozen_experts = 0;
  Bytes kept;              ///< From its forward pass until its backward pass.
  Bytes live;              ///< Besides, while its backward pass runs.
  Bytes output;            ///< What a pipeline that is cut after it sends on.
  std::size_t layers = 0;  ///< Those of a list that it holds. They follow those of the block before it.
};

/// So many equal blocks in a row.
struct BlockRun {
  std::size_t block;  ///< In ModelBlocks::sizes and ModelCosts::blocks.
  Count count = 1;

  auto operator<=>(const BlockRun&) const = default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's
};
/// What one pass of a stage goes through, in forward order. Chunk c is on stage c modulo the stages.
using Chunk = std::vector<BlockRun>;

struct BytesPerParameter {
  Bytes weight;    ///< In the working precision.
  Bytes gathered;  ///< As it travels.
  Bytes narrow;    ///< Its copies in fp8 or fp4.
  Bytes gradient;  ///< As it is added up.
  Bytes state;     ///< The optimiser's, with any master copy of the weight.
};

/// A model as a layout divides it. It has no times.
struct ModelBlocks {
  std::vector<BlockSize> sizes;
  std::vector<Chunk> chunks;
  BytesPerParameter bytes;
  Bytes workspace;             ///< What the libraries take of each device.
  double slack = 0;            ///< What the allocator holds beyond the tensors, as a share of them.
  double tied_parameters = 0;  ///< That the first stage and the last both train.
};

/// The kernels beside which an exchange runs. One that has none blocks the pass.
enum class Cover : std::uint8_t { kProducts, kAttention, kNone };

/// A collective within a block, along the tensor, context or expert axis.
struct Exchange {
  ParallelAxis axis;
  CollectiveOp op;
  Bytes bytes;  ///< One rank's whole buffer.
  Count times = 1;
  Cover cover = Cover::kNone;
};

struct BlockPass {
  Duration kernels;
  std::array<Duration, 2> covers;  ///< By Cover: the parts of `kernels` that exchanges can hide behind.
  Traced launches = 0;             ///< That the host issues, where `kernels` does not yet have its delay.
  Seconds waiting;                 ///< The part of `kernels` in which the device waits for the host.
  std::vector<Exchange> exchanges;
};

struct BlockCost {
  BlockPass forward, backward;
  Duration weight_gradient;              ///< The part of the backward pass that no earlier block waits for.
  Duration optimizer, expert_optimizer;  ///< Of its parameters, before any sharding.
  Duration refresh;  ///< Once in an update, however it is sharded: clearing gradients, casting weights.
};

/// The times of a model's blocks, and what the software adds to them.
struct ModelCosts {
  std::vector<BlockCost> blocks;
  Limit limit = Limit::kDeviceArithmetic;  ///< Of the kernels.
  Framework framework;                     ///< Its `update` is the host's time in one update, and it has no slowdowns.
  ByAxis<Traced> slowdown{};               ///< Of a collective in training, over the same in a benchmark.
  Traced covered_loss = 0;                 ///< The share of an exchange's time that the kernels beside it lose.
  Traced device_share = 0;  ///< What weights and gradients in flight take of the device. See work::Collective.
  Traced jitter_cv = 0;
  Bytes sent_gradient;  ///< For each parameter.

  /// The kernels of all chunks, for one micro-batch.
  [[nodiscard]] Duration total(const ModelBlocks& model, BlockPass BlockCost::*pass) const {
    std::vector<double> counts(blocks.size());
    for (const Chunk& chunk : model.chunks) {
      for (const auto& [block, count] : chunk) counts[block] += static_cast<double>(count);
    }
    Duration sum;
    for (std::size_t block = 0; block < blocks.size(); ++block) sum += (blocks[block].*pass).kernels * counts[block];
    return sum;
  }
};

}  // namespace epochcast::models
