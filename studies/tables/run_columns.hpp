#pragma once

#include "core/input/input.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// The row's configuration. A dotted column reaches into it, as `--set` does. Other columns are the user's own, but one
/// that is a slip of the pen away from a key would silently change nothing. Throws NotModelled for a row with a
/// setting that has no model.
Input scenario_of_row(const Input& row);

/// A measured run whose `micro_batch` cuts its batch into passes, restated with `grad_accumulation`: its batch and its
/// step become those of one pass. Any other row is returned as it is.
Input in_single_passes(const Input& row);

/// Whether it is a run whose workload is a transformer.
bool is_transformer_row(const Input& row);

}  // namespace epochcast::studies
