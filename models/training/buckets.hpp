#pragma once

#include <functional>
#include <span>
#include <vector>

#include "models/layers/step_work.hpp"
#include "models/training/sync_spec.hpp"

namespace epochcast::models {

/// Gradients that travel together.
struct Bucket {
  std::size_t layers;  ///< It leaves once the backward pass has done so many.
  Bytes bytes;         ///< In fp32.
  Seconds wait;        ///< For Horovod's next cycle.
  bool negotiated = false;
};

/// PyTorch DDP's: a bucket fills from the last layer back, and closes once it reaches the cap, so it can exceed it.
std::vector<Bucket> capped_buckets(std::span<const LayerWork> layers, const SyncSpec& sync);

/// What Horovod's background thread is racing.
struct FusionPace {
  double backward = 1;  ///< The slowest rank's time over the modelled one.
  Seconds negotiation;
  Seconds hook;                             ///< The device's loss for each layer with a gradient.
  std::function<Seconds(Bytes)> allreduce;  ///< Of so many bytes in fp32.
  double interference = 0;                  ///< The share of that which the device loses.
};

/// Horovod's: each cycle negotiates, packs the gradients that are ready into buffers and reduces them. The next starts
/// when that is done, and no sooner than `sync.cycle` after this one. A slow network therefore makes larger buckets.
std::vector<Bucket> fused_buckets(std::span<const LayerWork> layers, const SyncSpec& sync, const FusionPace& pace);

}  // namespace epochcast::models
