#pragma once

#include <memory>

#include "models/layers/kernel_terms.hpp"
#include "models/layers/savings.hpp"

namespace epochcast::models {

struct KernelTime {
  Duration time;
  Savings savings;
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
  [[nodiscard]] Duration time(const Kernel& kernel) const;
  /// The savings come from timing the kernel again on each of the quicker devices.
  [[nodiscard]] KernelTime time_and_savings(const Kernel& kernel) const;

 private:
  Hardware hardware_, quicker_arithmetic_, quicker_memory_;
  std::shared_ptr<DeviceTerms> terms_;
};

}  // namespace epochcast::models
