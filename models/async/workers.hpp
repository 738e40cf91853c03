#pragma once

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
  Seconds load;                     ///< The part of loading that a pass does not hide.
  Seconds pass;                     ///< Forward and backward.
  Seconds copy;                     ///< Between host and device, one way.
  std::uint64_t seed = 0;
  Settling settling;

  [[nodiscard]] std::int64_t count() const;
  /// The gradients that all workers make while the slowest makes one.
  [[nodiscard]] double cycle() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(groups, law, load, pass, copy, seed, settling);
  }
};

/// One worker's times to load and compute, pass after pass.
class PassTimes {
 public:
  /// For every worker. `workers` must outlive them.
  static std::vector<PassTimes> of(const AsyncWorkers& workers);

  Seconds next() { return workers_->load + pass_ * workers_->law.draw(generator_); }
  /// What is left of the pass under way at a random moment. Starting from these spares most of the warm-up.
  Seconds remainder() { return (workers_->load + pass_) * workers_->law.draw_remainder(generator_); }

 private:
  PassTimes(const AsyncWorkers& workers, double factor, std::uint64_t index)
      : workers_(&workers), pass_(workers.pass * factor), generator_(workers.seed, index) {}

  const AsyncWorkers* workers_;
  Seconds pass_;
  Generator generator_;
};

}  // namespace epochcast::models
