#pragma once

#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "studies/readers/mlperf_events.hpp"

namespace epochcast::studies {

/// Times are in seconds from `run_start`. At least one of `start`, `result` and `stop` is known.
struct MlperfEvaluation {
  std::optional<double> start, result, stop;
  std::optional<double> next_training;  ///< The first block or epoch that begins after `start`.
  std::optional<double> last_training;  ///< The last that began before it.
  std::optional<double> epoch_begun;    ///< The number of the last epoch that began before it.
  MlperfCounters counters;              ///< Those of its result, if it has one.

  [[nodiscard]] std::optional<double> end() const { return stop ? stop : result; }
};

/// From `block_start` to `block_stop`, with no evaluation begun in between.
struct MlperfBlock {
  double start, stop;
  std::optional<double> epoch_count;
  MlperfCounters at_start, at_stop;
  std::size_t evaluations_before = 0;
};

/// A loss or a step's time, as logged every so many steps.
struct MlperfStepLine {
  double time, counter;
  std::optional<double> step_seconds;
  std::size_t pauses_before;  ///< Records of evaluations and checkpoints so far.
};

enum class MlperfCounterKey { kEpochNum, kSamplesCount, kStepNum, kStep };

/// Whatever shows the progress of a run, in order of time. What other ranks repeat is there once.
struct MlperfMarks {
  std::vector<MlperfEvaluation> evaluations;
  std::vector<MlperfBlock> blocks;
  /// One series for each counter, and apart for lines that have `step_seconds`.
  std::map<std::pair<MlperfCounterKey, bool>, std::vector<MlperfStepLine>> step_lines;
  std::vector<double> epoch_numbers;  ///< Of the first two epochs.
};

MlperfMarks find_mlperf_marks(std::span<const MlperfEvent> events);

std::optional<double> counter_of(const MlperfCounters& counters, MlperfCounterKey key);

}  // namespace epochcast::studies
