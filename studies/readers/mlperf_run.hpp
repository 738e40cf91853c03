#pragma once

#include <string_view>

#include "studies/readers/log_format.hpp"

namespace epochcast::studies {

/// One run's log as a row of the runs table. It also has what a submission's row is pooled from: `start_s`, `stop_s`,
/// `converged`, `quality` (the first and last evaluation's), the layout as logged (see mlperf_settings.hpp), and under
/// `left_out` the reason for each figure that the log cannot give.
Json read_mlperf_run(std::string_view text, const LogPlace& file);

}  // namespace epochcast::studies
