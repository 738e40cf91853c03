#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "studies/readers/log_format.hpp"

namespace epochcast::studies {

inline constexpr std::string_view kMlperfMarker = ":::MLLOG";

/// How far training had come, by the keys of a record's metadata. What they count varies from one code to the next.
struct MlperfCounters {
  std::optional<double> epoch_num, samples_count, step_num, step;
};

/// One record of mlcommons/logging.
struct MlperfEvent {
  std::string key;
  double time_s;  ///< From `run_start`.
  Json value;     ///< A number, a text or null. For `run_stop` its status, and for `tracked_stats` a step's seconds.
  MlperfCounters counters;
  std::optional<double> epoch_count;  ///< The length of a block.
};

struct MlperfLog {
  double start_ms = 0;  ///< The clock at `run_start`.
  /// In order of time, and up to the first run's `run_stop`.
  std::vector<MlperfEvent> events;
};

/// Finds the records among a log's other output.
MlperfLog parse_mlperf_log(std::string_view text, const LogPlace& file);

}  // namespace epochcast::studies
