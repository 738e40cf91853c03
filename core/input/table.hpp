#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/input/input.hpp"

namespace epochcast::core {

/// The rows of a CSV file, each an object of text cells that names its file and line. An empty cell is left out.
/// Column names are in lower case, with underscores for spaces.
std::vector<Input> parse_csv(std::string_view text, const std::string& path);

/// A list of objects as CSV. Nested objects become dotted columns. Text that a spreadsheet would run as a formula is
/// guarded, and parse_csv takes the guard off again.
std::string to_csv(const Json& rows);

}  // namespace epochcast::core
