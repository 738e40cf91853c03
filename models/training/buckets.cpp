#include "models/training/buckets.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace epochcast::models {

std::vector<Bucket> capped_buckets(std::span<const LayerWork> layers, const SyncSpec& sync) {
  std::vector<Bucket> buckets;
  Bytes held;
  for (std::size_t done = 1; done <= layers.size(); ++done) {
    held += layers[layers.size() - done].gradient;
    const bool full = done == layers.size() || held >= (buckets.empty() ? sync.first_bucket : sync.bucket);
    if (full && held.value() > 0) buckets.push_back({sync.overlap ? done : layers.size(), std::exchange(held, {})});
  }
  return buckets;
}

std::vector<Bucket> fused_buckets(std::span<const LayerWork> layers, const SyncSpec& sync, const FusionPace& pace) {
  struct Gradient {
    std::size_t layers;
    Bytes bytes;
    Seconds ready;
  };
  std::vector<Gradient> gradients;
  Seconds clock;
  for (std::size_t done = 1; done <= layers.size(); ++done) {
    const LayerWork& layer = layers[layers.size() - done];
    clock += layer.backward.plain() * pace.backward + (layer.gradient.value() > 0 ? pace.hook : Seconds());
    if (layer.gradient.value() > 0) gradients.push_back({done, layer.gradient, clock});
  }
  if (!sync.overlap) {
    for (Gradient& gradient : gradients) gradient = {layers.size(), gradient.bytes, clock};
  }

  std::vector<Bucket> buckets;
  Seconds tick;  // The earliest start of the next cycle.
  Seconds idle;  // When the last one ended.
  Seconds lost;  // By the device, so far.
  for (auto next = gradients.begin(); next != gradients.end();) {
    const Seconds due = next->ready + lost;
    // The slack keeps a gradient that is ready on a tick from missing it by a rounding error.
    constexpr double kSlack = 1e-9;
    if (tick < due)
      tick = sync.cycle.value() > 0 ? tick + std::ceil((due - tick) / sync.cycle - kSlack) * sync.cycle : due;
    const auto end = std::find_if(next + 1, gradients.end(),
                                  [&](const Gradient& g) { return g.ready + lost > tick * (1 + kSlack); });
    const Gradient& last = *(end - 1);
    const std::size_t first = buckets.size();
    buckets.push_back({last.layers, next->bytes, std::max(Seconds(), tick - std::max(idle, last.ready + lost)), true});
    for (++next; next != end; ++next) {
      if (buckets.back().bytes + next->bytes > sync.bucket) buckets.push_back({last.layers});
      buckets.back().bytes += next->bytes;
    }
    Seconds busy;
    for (std::size_t b = first; b < buckets.size(); ++b) busy += pace.allreduce(buckets[b].bytes);
    lost += busy * pace.interference;
    idle = tick + pace.negotiation + busy;
    tick = std::max(tick + sync.cycle, idle);
  }
  return buckets;
}

}  // namespace epochcast::models
