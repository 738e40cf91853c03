#pragma once

#include <string_view>
#include <vector>

#include "studies/readers/log_format.hpp"

namespace epochcast::studies {

// Any text with commas in it parses as CSV, so a table is known by its columns. Both return nothing for other text, and
// leave out, with a warning, a row that only sums up the others.

/// Of a file that is named .csv or .tsv. One known column is enough, and faults of form are refused.
std::vector<Input> rows_of_named_table(std::string_view text, const LogPlace& file);

/// Of a file under another name, such as a pipe's. Each row needs three cells, and two columns must be known.
std::vector<Input> rows_if_table(std::string_view text, const LogPlace& file);

}  // namespace epochcast::studies
