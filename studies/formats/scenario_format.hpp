#pragma once

#include <span>
#include <string_view>

#include "core/fit/calibration.hpp"
#include "core/input/input.hpp"
#include "models/training/scenario.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// Every key that a training scenario may have.
std::span<const std::string_view> scenario_keys();

/// The scenario's `platform`, with its `device` in place.
Platform scenario_platform(const Input& scenario);

/// The layout alone, whether or not the keys that depend on it suit it.
Layout scenario_layout(const Input& input);

/// `input` has its `extends` merged in. The calibration only chooses the default stack.
Scenario parse_scenario(const Input& input, const Calibration& calibration, Notes& notes);

}  // namespace epochcast::studies
