#pragma once

#include <cstdint>

#include "models/training/scenario.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// A factor that keeps a bound below a time that differs from it only by rounding.
inline constexpr double kBelowRounding = 1 - 1e-6;

/// No pass gets its batch more often than this. `memory` is what the job takes of a device.
Seconds least_load(const Scenario& job, Bytes memory, const Calibration& calibration, std::uint64_t seed);

/// The same for the staging that counts in the time to train.
Seconds least_staging(const Scenario& job, Bytes memory, const Calibration& calibration, std::uint64_t seed);

}  // namespace epochcast::studies
