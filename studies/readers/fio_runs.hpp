#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "studies/readers/fio_job.hpp"

namespace epochcast::studies {

inline constexpr std::size_t kMostFioJobs = 50'000;

/// One start of fio, as its last report has it.
struct FioRun {
  std::vector<FioJob> jobs;  ///< Without "All clients", which is their sum.
  double reported_s = 0;     ///< The report's time of day, or zero.
  double clock_step_s = 1;   ///< The resolution of that time.
  double elapsed_s = 0;      ///< Since fio started, rounded up, or zero.
  /// The most that the local drives can have read meanwhile, by their counters.
  std::optional<double> most_bytes_from_drives;
};

/// The most that a drive can have read, by its counters.
double most_bytes_from_drive(double read_requests, std::optional<double> read_sectors);

/// For the output of `--client` in any form but JSON.
[[noreturn]] void refuse_fio_clients_without_json(const LogPlace& file);

/// Calls `take` with each run in fio's JSON output. Interim reports (--status-interval) are passed over.
void for_each_fio_json_run(std::string_view text, const LogPlace& file, const std::function<void(const FioRun&)>& take);

}  // namespace epochcast::studies
