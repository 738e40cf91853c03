#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "models/async/shared_links.hpp"
#include "models/async/workers.hpp"

namespace epochcast::models {

/// The input of an asynchronous run's workers, in the worker process.
///
/// A batch is ready once it has been loaded on the node and, where it crosses the network, read. Reads are flows on the
/// run's links. The first worker of a group reads for all of it, and the others take as long as its latest read did.
class BatchLoaders {
 public:
  /// All must outlive it. `resume` is called with a worker that take() left waiting, which should call it again.
  BatchLoaders(const AsyncWorkers& workers, const SharedLinks& links, World& world, Tally& tally,
               std::function<void(std::size_t worker)> resume);

  /// When the worker has its next batch, if it wants it at `date`. Nothing if that waits for a read under way.
  /// A worker that prefetches starts to load the batch after it at that moment.
  std::optional<Seconds> take(std::size_t worker, Seconds date);

 private:
  struct Loader {
    Seconds ready;
    bool requested;
    bool reading = false, awaited = false;
  };

  void request(std::size_t worker, Seconds date);
  void read(std::size_t worker);

  const AsyncWorkers& workers_;
  const SharedLinks& links_;
  World& world_;
  Tally& tally_;
  std::function<void(std::size_t)> resume_;
  std::vector<Loader> loaders_;
  std::vector<Seconds> read_times_;  ///< The latest of each group.
};

}  // namespace epochcast::models
