#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/distributions/order_statistics.hpp"
#include "core/quantity.hpp"
#include "models/async/tally.hpp"

namespace epochcast::models {

/// The devices of an asynchronous run. Each copies the weights in, loads samples, computes, and copies the gradient
/// out.
struct AsyncWorkers {
  std::vector<ScaledDraws> groups;  ///< Every worker, in order, with its factor on `pass`.
  Distribution law;                 ///< Of a pass.
  Seconds load;                     ///< Of a batch, if all workers load at once and nothing else is on the links.
  Seconds load_on_node;             ///< The same without a read over the network.
  bool prefetches = false;          ///< A worker loads its next batch beside its pass and its communication.
  Seconds pass;                     ///< Forward and backward.
  Seconds copy;                     ///< Between host and device, one way.
  std::uint64_t seed = 0;
  Settling settling;

  [[nodiscard]] std::int64_t count() const;
  /// The gradients that all workers make while the slowest makes one.
  [[nodiscard]] double cycle() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(groups, law, load, load_on_node, prefetches, pass, copy, seed, settling);
  }
};

/// One worker's times to compute, pass after pass.
class PassTimes {
 public:
  /// For every worker. `workers` must outlive them.
  static std::vector<PassTimes> of(const AsyncWorkers& workers);

  Seconds next() { return pass_ * workers_->law.draw(generator_); }
  /// The mean time of a pass with its wait for input.
  [[nodiscard]] Seconds fed() const {
    return workers_->prefetches ? std::max(pass_, workers_->load) : pass_ + workers_->load;
  }
  /// What is left of that at a random moment. Starting from these spares most of the warm-up.
  Seconds remainder() { return fed() * workers_->law.draw_remainder(generator_); }

 private:
  PassTimes(const AsyncWorkers& workers, double factor, std::uint64_t index)
      : workers_(&workers), pass_(workers.pass * factor), generator_(workers.seed, index) {}

  const AsyncWorkers* workers_;
  Seconds pass_;
  Generator generator_;
};

}  // namespace epochcast::models
