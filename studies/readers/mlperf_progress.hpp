#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "studies/readers/mlperf_events.hpp"
#include "studies/readers/mlperf_settings.hpp"

namespace epochcast::studies {

/// The median speed of some stretches of a run.
struct MlperfPace {
  double seconds_per_sample;
  double samples;  ///< In all of the stretches.
  bool holds_warm_up = false;
};

/// What the counters of a log show of a run, whether or not it has epochs.
struct MlperfProgress {
  bool counts_epochs = false;
  bool counts_parts_of_epochs = false;
  /// The size of an epoch is not known, so that one epoch stands for a sample in the other members.
  bool unsized = false;
  std::optional<double> samples;   ///< Up to the last evaluation that ended.
  std::optional<double> interval;  ///< The usual samples from one evaluation to the next.
  std::optional<MlperfPace> training, with_evaluation;
  std::size_t evaluations = 0;           ///< Those that ended.
  std::vector<double> evaluation_times;  ///< Of those that have a start as well.
  bool evaluates_beside_training = false;
  bool resumed = false;  ///< The counter is further on than the run had time for.
  std::string doubt;     ///< Why the evaluations cannot be placed. Empty if they can.

  [[nodiscard]] bool counts_other_than_epochs() const { return doubt.empty() && !counts_epochs; }
};

MlperfProgress time_mlperf_progress(std::span<const MlperfEvent> events, const MlperfSizes& sizes);

}  // namespace epochcast::studies
