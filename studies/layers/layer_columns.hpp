#pragma once

#include "core/input/input.hpp"
#include "models/layers/network.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// A layer's `op` and shape as columns of a layers table, or null if the table cannot describe it.
Json columns_of_operation(const Operation& operation);

/// The layer that a row of a layers table describes.
Operation operation_of_columns(const Input& row);

}  // namespace epochcast::studies
