#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "studies/readers/mlperf_benchmarks.hpp"
#include "studies/readers/mlperf_events.hpp"

namespace epochcast::studies {

/// The first value of every key of a log, and how often the key was logged.
class MlperfSettings {
 public:
  explicit MlperfSettings(std::span<const MlperfEvent> events);

  [[nodiscard]] std::optional<Count> count(const std::string& key) const;
  /// Empty if the value is no text.
  [[nodiscard]] std::string label(const std::string& key) const;
  [[nodiscard]] Count times_logged(const std::string& key) const;

  [[nodiscard]] const MlperfBenchmark& benchmark() const { return *benchmark_; }

 private:
  struct Logged {
    Json value;
    Count times = 0;
  };
  std::map<std::string, Logged> keys_;
  const MlperfBenchmark* benchmark_;
};

/// The sizes that turn a log's counters into samples. Each is 0 where neither the log nor the user gives it.
struct MlperfSizes {
  double batch = 0;              ///< Samples in an update.
  double passes = 1;             ///< In an update, where the user wants the figures of one pass.
  double sequence_length = 0;    ///< Tokens in a sample.
  double samples_per_epoch = 0;  ///< Of one pass over the data, with its last batch filled.
};

MlperfSizes mlperf_sizes(const MlperfSettings& settings, const Input& stated);

/// The configuration, as any log may state it. `ranks` and `devices_per_node` are left for the pooling.
void put_mlperf_settings(Json& row, const MlperfSettings& settings);

/// Corrects and completes it for a log of MLPerf Training. An accumulation is left as `passes`.
void put_mlperf_training_settings(Json& row, const MlperfSettings& settings, bool counts_epochs, const Input& stated);

}  // namespace epochcast::studies
