// Settings that a row of runs may state, but that a scenario does not have.

#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "core/input/input.hpp"
#include "models/layers/workload.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

std::vector<std::string_view> unmodelled_columns();

/// Throws NotModelled where such a column makes the row another run than `scenario`, which has its other columns.
void skip_if_unmodelled(const Input& row, const Input& scenario);

/// The tokens that the workload's attention layers work on, if it has any and they all agree.
std::optional<Count> sequence_length_of(const Workload& workload);

}  // namespace epochcast::studies
