#pragma once

#include <string_view>

#include "studies/readers/log_format.hpp"

namespace epochcast::studies {

/// One run's log as a row of the runs table. It also has `start_s`, `stop_s`, `converged`, `quality` (the first and
/// last evaluation's) and the layout as logged, from which a submission's row is pooled.
Json read_mlperf_run(std::string_view text, const LogPlace& file);

}  // namespace epochcast::studies
