#pragma once

#include <memory>

#include "models/layers/kernel_terms.hpp"

namespace epochcast::models {

struct KernelTime {
  Duration time;
  bool memory_bound = false;
};

/// The plain roofline: the longer of arithmetic at the peak rate and traffic at the full bandwidth.
KernelTime roofline_time(const Kernel& kernel, const Device& device, Precision precision);

/// Times kernels on one device in one precision. docs/layers.md has the equations. For one thread.
class KernelTimer {
 public:
  /// What the time model needs of a data sheet.
  struct Hardware {
    FlopRate product_peak, vector_peak;
    Bandwidth bandwidth;
    Bytes element;
    double units;
    bool matrix, gpu;
  };

  KernelTimer(const Device& device, Precision precision, KernelSetting setting, const Calibration& calibration);
  [[nodiscard]] KernelTime time(const Kernel& kernel) const;

 private:
  Hardware hardware_;
  std::shared_ptr<DeviceTerms> terms_;
};

}  // namespace epochcast::models
