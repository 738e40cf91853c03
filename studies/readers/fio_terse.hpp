#pragma once

#include <functional>
#include <string_view>

#include "studies/readers/fio_runs.hpp"

namespace epochcast::studies {

/// Whether any line is of fio's terse output (--minimal), which is its CSV.
bool is_fio_terse(std::string_view text);

/// Calls `take` with each reporting group in terse output, as a run of its own.
void for_each_fio_terse_run(std::string_view text, const LogPlace& file,
                            const std::function<void(const FioRun&)>& take);

}  // namespace epochcast::studies
