#pragma once

#include <string_view>

#include "studies/readers/storage_rows.hpp"

namespace epochcast::studies {

/// Whether the text has the line with which mdtest starts.
bool is_mdtest(std::string_view text);

/// Adds a row of file opens for each number of tasks of each run.
void add_mdtest_rows(std::string_view text, StorageRows& rows);

}  // namespace epochcast::studies
