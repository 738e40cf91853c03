#include "models/async/batch_loaders.hpp"

#include <algorithm>
#include <utility>

namespace epochcast::models {

BatchLoaders::BatchLoaders(const AsyncWorkers& workers, const SharedLinks& links, World& world, Tally& tally,
                           std::function<void(std::size_t)> resume)
    : workers_(workers),
      links_(links),
      world_(world),
      tally_(tally),
      resume_(std::move(resume)),
      loaders_(workers.count(), {.requested = workers.prefetches}),
      read_times_(links.reads.size(), workers.load) {}

std::optional<Seconds> BatchLoaders::take(std::size_t worker, Seconds date) {
  Loader& loader = loaders_[worker];
  if (!loader.requested) request(worker, date);
  loader.awaited = loader.reading;
  if (loader.reading) return std::nullopt;
  loader.requested = false;
  const Seconds ready = std::max(date, loader.ready);
  if (workers_.prefetches) request(worker, ready);
  return ready;
}

void BatchLoaders::request(std::size_t worker, Seconds date) {
  Loader& loader = loaders_[worker];
  loader.requested = true;
  loader.ready = date + workers_.load_on_node;
  if (links_.reads.empty() || tally_.done()) return;
  if (worker % links_.workers_per_read != 0) {
    loader.ready = std::max(loader.ready, date + read_times_[worker / links_.workers_per_read]);
    return;
  }
  loader.reading = true;
  if (date <= world_.now()) return read(worker);
  world_.after(date - world_.now(), [this, worker] { read(worker); });
}

void BatchLoaders::read(std::size_t worker) {
  const std::size_t group = worker / links_.workers_per_read;
  const SharedLinks::Transfer& batch = links_.reads[group];
  tally_.spend(2 + std::ssize(batch.route));
  world_.transfer(batch.route, batch.bytes, [this, worker, group, start = world_.now()] {
    read_times_[group] = world_.now() - start;
    loaders_[worker].reading = false;
    if (std::exchange(loaders_[worker].awaited, false)) resume_(worker);
  });
}

}  // namespace epochcast::models
