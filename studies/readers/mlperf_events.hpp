#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "studies/readers/log_format.hpp"

namespace epochcast::studies {

inline constexpr std::string_view kMlperfMarker = ":::MLLOG";

/// One record of mlcommons/logging.
struct MlperfEvent {
  std::string key;
  double time_ms;
  Json value;                         ///< A number, a text or null. For `run_stop`, its status.
  std::optional<double> epoch, step;  ///< `epoch_num` and `step_num`.
};

/// The records among a log's other output, in order of time and up to the first run's `run_stop`.
std::vector<MlperfEvent> parse_mlperf_events(std::string_view text, const LogPlace& file);

}  // namespace epochcast::studies
