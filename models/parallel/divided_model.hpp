#pragma once

#include "models/parallel/memory.hpp"
#include "models/training/scenario.hpp"

namespace epochcast::models {

/// The scenario's transformer or list of layers, as its layout divides it.
ModelBlocks model_blocks(const Scenario& scenario);

/// The times of those blocks. `device` is the scenario's device_work().
ModelCosts model_costs(const Scenario& scenario, const ModelBlocks& model, const DeviceWork& device,
                       const Calibration& calibration);

/// That of the fullest device.
DeviceMemory scenario_memory(const Scenario& scenario);

}  // namespace epochcast::models
