#pragma once

#include <span>
#include <vector>

#include "core/json.hpp"
#include "core/notes.hpp"
#include "studies/tables/cases.hpp"

namespace epochcast::studies {

/// `rows`, and `median`, `mean` and `max` in percent, of errors |predicted / measured - 1|. There must be one at least.
Json summarise_errors(std::vector<double> errors);

/// The rows with their reasons, and a warning. If none was used, an InputError.
Json report_skipped(std::span<const SkippedRow> skipped, bool any_used, Notes& notes);

}  // namespace epochcast::studies
