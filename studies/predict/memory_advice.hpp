#pragma once

#include <string>

#include "core/input/input.hpp"
#include "models/training/scenario.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// Says what a job that runs in stages needs of its fullest device, which has less, and what would make it fit.
///
/// Each remedy is keys to set, as "recompute=full micro_batch=1". It has been tried on `stated`, the scenario's own
/// input.
std::string memory_advice(const Input& stated, const Scenario& scenario, const Calibration& calibration);

}  // namespace epochcast::studies
