#pragma once

#include "models/layers/step_work.hpp"
#include "models/training/run_terms.hpp"

namespace epochcast::models {

/// One device's pass as a stack runs it: the layers' kernel times, scaled by the stack's efficiency, plus the gap
/// around each launch. Times that the user stated are left alone.
struct DeviceWork {
  StepWork work;
  Duration forward, backward;  ///< Sums over the layers.
  Duration host;               ///< The framework's own time in a pass, besides launches.
  Seconds launches;            ///< The part of forward + backward that is gaps.
  std::string limit;           ///< "device arithmetic" or "device memory bandwidth".

  [[nodiscard]] Duration pass() const { return forward + backward; }
  /// Of all layers, in fp32 or as stated.
  [[nodiscard]] Bytes gradient() const {
    Bytes sum;
    for (const LayerWork& layer : work.layers) sum += layer.gradient;
    return sum;
  }
};

/// Throws InputError, with the largest batch that fits, if the pass exceeds the device's memory.
DeviceWork device_work(const Scenario& scenario, const Calibration& calibration);

}  // namespace epochcast::models
