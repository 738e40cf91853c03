#pragma once

#include <string>

#include "core/fit/calibration.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// A calibration in any format up to this release's. One in format 1, or that states none, is migrated and warns.
Calibration open_calibration(const Input& object);

/// The same for a file, which must state its format.
Calibration open_calibration_file(const std::string& path);

}  // namespace epochcast::studies
