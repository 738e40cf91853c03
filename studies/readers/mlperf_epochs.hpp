#pragma once

#include <optional>
#include <span>
#include <vector>

#include "studies/readers/mlperf_events.hpp"
#include "studies/readers/mlperf_settings.hpp"

namespace epochcast::studies {

/// What `epoch_start` and `epoch_stop` show of a run. Times are in seconds.
struct MlperfEpochs {
  std::size_t begun = 0;
  double first_number = 0, first_start = 0;
  double first_steps = 0;           ///< By `step_num`; 0 without it.
  std::vector<double> training;     ///< Of each whole epoch, without its evaluations.
  std::vector<double> cycles;       ///< From each epoch's start to the next.
  std::vector<double> evaluations;  ///< Their lengths.
  double count = 0;                 ///< Up to the last evaluation.
  double evals_per_epoch = 0;
  bool evaluates_mid_epoch = false;
  /// Where nothing but its length shows that training goes on after an epoch's one evaluation: how long it does.
  std::optional<double> presumed_training;
  /// Most epochs hold the result of an evaluation whose start is not logged.
  bool holds_unmarked_evaluations = false;
};

MlperfEpochs time_mlperf_epochs(std::span<const MlperfEvent> events, const MlperfSettings& settings);

}  // namespace epochcast::studies
