#pragma once

#include "core/quantity.hpp"
#include "models/namespace.hpp"

namespace epochcast::models {

/// The time that some kernels would save on a device with quicker arithmetic, and on one with quicker memory.
struct Savings {
  /// How much quicker. It is midway, on a logarithmic scale, between a tenth more and twice as much.
  static constexpr double kSpeedUp = 1.48;

  Seconds arithmetic, bandwidth;

  void add(const Savings& other, double times = 1) {
    arithmetic += other.arithmetic * times;
    bandwidth += other.bandwidth * times;
  }
  [[nodiscard]] bool memory_bound() const { return bandwidth > arithmetic; }
};

}  // namespace epochcast::models
