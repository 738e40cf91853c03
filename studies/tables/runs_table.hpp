#pragma once

#include "core/input/input.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// The row's configuration. A dotted column reaches into it, as `--set` does. Other columns are the user's own, but one
/// that is a slip of the pen away from a key would silently change nothing.
Input scenario_of_row(const Input& row);

}  // namespace epochcast::studies
