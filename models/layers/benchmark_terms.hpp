#pragma once

#include <string>
#include <string_view>

#include "models/layers/framework.hpp"

namespace epochcast::models {

/// A benchmark of one network on one device.
struct BenchmarkSetup {
  std::string framework;  ///< With its version: "PyTorch 1.12; CUDA 11.3".
  PassSetup pass;
  bool channels_last = false;
  bool updates = true;        ///< The optimiser is timed too.
  bool copies_input = false;  ///< So is a blocking copy of the batch from the host.
};

/// The first word, in lower case: "pytorch".
std::string framework_family(std::string_view framework);

/// The values that the framework's records in models/parameters/networks.hpp have in a benchmark.
Framework benchmark_framework(const Network& network, const Device& device, const BenchmarkSetup& setup,
                              const Calibration& calibration);

}  // namespace epochcast::models
