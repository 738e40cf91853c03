#pragma once

#include <optional>

#include "models/layers/step_work.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// Each layer's shapes and work for one device's share of a batch, and their totals. With a device, also times and
/// memory.
Json list_layers(const Workload& workload, const std::optional<Device>& device, const PassSetup& setup,
                 const Calibration& calibration);

}  // namespace epochcast::studies
