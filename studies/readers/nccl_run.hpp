// One run of nccl-tests or rccl-tests, as any of their output forms gives it, and the checks that make rows of it.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "studies/readers/nccl_ranks.hpp"
#include "studies/readers/run_settings.hpp"

namespace epochcast::studies {

/// The figures of one size: out of place, or else in place.
struct NcclTiming {
  std::size_t line = 0;
  Count bytes = 0;
  Count elements = 0;  ///< Of one rank's part, for an operation that has parts.
  std::string type;
  std::string redop;  ///< Empty where the column is blank or missing.
  bool rooted = false;
  double time_us = 0;
  double algbw = 0, busbw = 0;  ///< In GB/s.
  bool wrong = false;           ///< The result failed its check.
};

struct NcclRun {
  RunSettings settings;
  std::string program;  ///< Such as "all_reduce_perf" or "AllReduce". Older versions do not say.
  NcclLayout layout;
  Count gpus_per_thread = 0;  ///< -g
  Count grouped_calls = 1;    ///< -m
  bool blocking = false;      ///< -z
  bool cpu_time = false;      ///< -C: the times are those of starting a call.
  bool failed_check = false;
  bool redop_column = true, root_column = true;
  std::vector<NcclTiming> timings;  ///< None of 0 bytes.
};

/// Whether the run's busbw / algbw is that of this operation on so many ranks.
bool bus_bandwidth_fits(const NcclRun& run, std::string_view op, Count ranks);

/// Appends the rows of a run that has timings. What is not the time of one plain call is skipped with a warning.
void add_nccl_rows(std::vector<Json>& rows, NcclRun run, const LogPlace& file);

/// The operation of a test such as "all_reduce_perf", or nothing for one that has no rows.
std::string_view op_of_nccl_test(std::string_view program);

}  // namespace epochcast::studies
