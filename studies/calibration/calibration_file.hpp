#pragma once

#include <string>

#include "core/fit/calibration.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

bool has_own_fit(const Calibration& calibration);

/// What `calibrate` writes: the user's rows and what they changed, or for a pooled fit every domain in full.
Json calibration_to_json(const Calibration& calibration);
/// The same as a file's text, with a line for each row and each parameter.
std::string calibration_to_text(const Calibration& calibration);

/// A calibration in any format up to this release's.
///
/// One that holds its rows is fitted to them again if another release wrote it. One in format 1 or 2, or that states
/// none, is migrated. Both then warn.
Calibration open_calibration(const Input& object);

/// The same for a file, which must state its format.
Calibration open_calibration_file(const std::string& path);

/// Whether the file has the form of a calibration, of any release. It is not opened as one.
bool holds_calibration(const std::string& path);

}  // namespace epochcast::studies
