#pragma once

#include <string>

#include "bindings/namespace.hpp"
#include "core/json.hpp"

namespace epochcast::bindings {

/// The report of `calibrate`, for a person.
std::string calibration_text(const Json& report);

}  // namespace epochcast::bindings
