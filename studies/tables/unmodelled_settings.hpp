#pragma once

#include <string_view>

#include "core/input/input.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// Whether a row's cell says only that a setting is not used, in a way that a scenario would refuse: a degree of 0, or
/// the virtual stages of a run without a pipeline.
bool is_unused_setting(const Input& row, std::string_view column);

/// The column of a setting that no scenario has.
inline constexpr std::string_view kFailuresColumn = "failures";
/// Throws NotModelled for a run that has it, or whose workload cannot have the length or the division that it states.
/// `scenario` has the row's other columns.
void skip_if_unmodelled(const Input& row, const Input& scenario);

}  // namespace epochcast::studies
