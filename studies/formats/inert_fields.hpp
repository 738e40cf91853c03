#pragma once

#include "models/training/scenario.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// Warns of each field that the user has set, and that can have no effect on this job. A value that only says "off" or
/// "one", as a table's cell may, draws no warning.
void warn_of_inert_fields(const Input& stated, const Scenario& scenario, Notes& notes);

}  // namespace epochcast::studies
