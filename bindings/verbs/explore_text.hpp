#pragma once

#include <string>

#include "bindings/namespace.hpp"
#include "core/json.hpp"

namespace epochcast::bindings {

/// Some rows of a sweep, in the columns that a person wants.
std::string sweep_table(const Json& rows);
/// A whole sweep: the table, and what it shows.
std::string sweep_text(const Json& rows);
std::string search_text(const Json& rows);
std::string comparison_text(const Json& rows);

}  // namespace epochcast::bindings
