#pragma once

#include <span>
#include <string_view>

#include "core/fit/calibration.hpp"
#include "core/input/fields.hpp"
#include "models/training/scenario.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// The labels, the platform and the workload: the keys that training and programs have alike.
SectionInfo job_fields();
/// Of a training scenario.
const SectionInfo& scenario_fields();
/// Every key that a training scenario may have.
std::span<const std::string_view> scenario_keys();

/// The scenario's `platform`, with its `device` in place.
Platform scenario_platform(const Input& scenario);

/// The layout alone, whether or not the keys that depend on it suit it.
Layout scenario_layout(const Input& input);

/// `stated` has its `extends` merged in. The calibration chooses the default stack, and brings the settings and the job
/// of the user's own runs.
Scenario parse_scenario(const Input& stated, const Calibration& calibration, Notes& notes);

}  // namespace epochcast::studies
