#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "studies/readers/log_format.hpp"

namespace epochcast::studies {

using TraceShape = std::vector<Count>;

/// An operator or annotation on the host. Times are in microseconds, as in the trace.
struct HostEvent {
  std::string name;
  double start = 0, end = 0;
  std::optional<Count> sequence;  ///< Autograd's number, which a backward node shares with its forward operator.
  bool backward = false;
  std::vector<TraceShape> inputs;     ///< With `record_shapes`.
  std::vector<TraceShape> arguments;  ///< The same places as `inputs`: strides and the like, from PyTorch 2.1.
  double element_bytes = 4;           ///< Of the first input.
  double reduced_bytes = 0;           ///< For an all-reduce.
};

/// A kernel, copy or fill on the device.
struct DeviceEvent {
  double launched = 0, start = 0, end = 0;
  bool collective = false;
};

/// What we need of a PyTorch profiler trace, in the format of 2021 or the present one.
struct KinetoTrace {
  std::vector<HostEvent> host;      ///< By start, an enclosing event first.
  std::vector<DeviceEvent> device;  ///< By launch.
  std::string device_name;
  std::string_view precision = "fp32";
  Count ranks = 1;
};

KinetoTrace parse_kineto_trace(std::string_view text, const LogPlace& file);

}  // namespace epochcast::studies
