#pragma once

#include "models/layers/framework.hpp"
#include "models/training/run_terms.hpp"

namespace epochcast::models {

/// One device's pass, with the framework's terms at the values that they have in the scenario's stack.
/// Throws InputError, with the largest batch that fits, if the pass exceeds the device's memory.
DeviceWork device_work(const Scenario& scenario, const Calibration& calibration);

}  // namespace epochcast::models
