#pragma once

#include "studies/formats/scenario_format.hpp"

namespace epochcast::studies {

/// Where a scenario leaves the size of a pass to a default that does not fit the device, the scenario with that size
/// halved until it does, and a warning. Nothing if the size is stated, fits, or cannot be made to.
std::optional<Input> with_batch_that_fits(const Input& stated, const Calibration& calibration, Notes& notes);

}  // namespace epochcast::studies
