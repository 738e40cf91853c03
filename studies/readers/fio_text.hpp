#pragma once

#include <functional>
#include <string_view>

#include "studies/readers/fio_runs.hpp"

namespace epochcast::studies {

/// Whether the text has a part of the report that fio prints by default.
bool is_fio_text(std::string_view text);

/// Calls `take` with each run in that output. Interim reports (--status-interval) are passed over.
void for_each_fio_text_run(std::string_view text, const LogPlace& file, const std::function<void(const FioRun&)>& take);

}  // namespace epochcast::studies
