#pragma once

#include <string>
#include <string_view>

#include "core/fit/calibration.hpp"
#include "models/namespace.hpp"
#include "platforms/platform.hpp"

namespace epochcast::models {

/// Whether a calibrated run belonged to this member of a group, such as the "platform" "abci".
bool has_calibrated_run(const Calibration& calibration, std::string_view group, std::string_view member);

/// The name under which the calibration keeps the platform's terms of runs. See Platform::nameless.
std::string name_in_runs(const Platform& platform, const Calibration& calibration);

}  // namespace epochcast::models
