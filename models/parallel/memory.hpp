#pragma once

#include "models/parallel/blocks.hpp"
#include "models/training/layout.hpp"

namespace epochcast::models {

/// What one device holds at its peak.
struct DeviceMemory {
  Bytes weights, gradients;
  Bytes optimizer;    ///< Its state, with any master copy of the weights.
  Bytes activations;  ///< Of the micro-batches in flight.
  Bytes working;      ///< Gathered blocks, and the tensors of the block whose backward pass is running.
  Bytes workspace;    ///< The libraries', and what the allocator holds in reserve.
  Count stage = 0;

  [[nodiscard]] Bytes total() const { return weights + gradients + optimizer + activations + working + workspace; }
};

/// When in an update a stage's weights and gradients cross the shard groups.
struct ShardTraffic {
  explicit ShardTraffic(const Parallelism& parallel);

  bool gathers_once;        ///< Before the first forward pass.
  bool gathers_each_pass;   ///< Forward and backward. The weights are dropped again.
  bool scatters_each_pass;  ///< Otherwise whole gradients are added up, and reduced with the last backward pass.
};

/// That of the fullest device.
DeviceMemory peak_memory(const ModelBlocks& model, const Layout& layout);

}  // namespace epochcast::models
