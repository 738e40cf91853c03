#pragma once

#include <string_view>

#include "core/input/input.hpp"
#include "models/collectives/library.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// "allreduce", also spelled "all-reduce", "all_reduce" or "AllReduce". Throws NotModelled for an operation of MPI
/// that has no model.
CollectiveOp parse_op(const Input& name);

/// A catalog library. Throws InputError with the nearest name.
const Library& find_library(std::string_view name);

}  // namespace epochcast::studies
