#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "studies/readers/fio_job.hpp"

namespace epochcast::studies {

/// One start of fio, as its last report has it.
struct FioRun {
  std::vector<FioJob> jobs;  ///< Without "All clients", which is their sum.
  double reported_s = 0;     ///< The report's time of day, or zero.
  double elapsed_s = 0;      ///< Since fio started, rounded up, or zero.
  /// The most that the local drives can have read meanwhile, by their counters.
  std::optional<double> most_bytes_from_drives;
};

/// Calls `take` with each run in fio's output. Interim reports (--status-interval) are passed over.
void for_each_fio_run(std::string_view text, const LogPlace& file, const std::function<void(const FioRun&)>& take);

}  // namespace epochcast::studies
