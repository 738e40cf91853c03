#pragma once

#include <string>

#include "models/layers/step_work.hpp"

namespace epochcast::models {

/// A benchmark of one network on one device.
struct FrameworkSetup {
  std::string framework;  ///< With its version: "PyTorch 1.12; CUDA 11.3".
  PassSetup pass;
  bool channels_last = false;
  bool updates = true;        ///< The optimiser is timed too.
  bool copies_input = false;  ///< So is a blocking copy of the batch from the host.
};

struct FrameworkStep {
  Duration time;
  bool launch_bound = false;  ///< The host takes longer to issue the kernels than the device to run them.
  Count largest_batch = 0;
};

/// The first word, in lower case: "pytorch".
std::string framework_family(std::string_view framework);

/// Kernel times from step_work(), with what the framework makes of them.
FrameworkStep framework_step(const Workload& workload, const Device& device, const FrameworkSetup& setup,
                             const Calibration& calibration);

}  // namespace epochcast::models
