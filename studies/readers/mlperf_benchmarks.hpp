#pragma once

#include <string_view>

#include "core/input/input.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

enum class MlperfSuite { kUnknown, kHpc, kTraining };

/// What a benchmark's rules fix, and its logs therefore omit or blur. A count is 0 where the log is to be believed.
struct MlperfBenchmark {
  std::string_view name;  ///< As `submission_benchmark` has it.
  MlperfSuite suite = MlperfSuite::kUnknown;
  std::string_view workload;  ///< In the catalog. Empty if that has none, or has it under `name`.
  Count sequence_length = 0;  ///< Not 0 for the language models that the catalog has as transformers.
  Count vocabulary = 0;       ///< Where it is not that of the catalog's model.
  /// The sizes of the data sets, where logs give batches or tokens under these names.
  Count train_samples = 0, eval_samples = 0;
  /// Whether the catalog's epoch is the training between two evaluations, however the log counts.
  bool epoch_is_evaluation_interval = false;
  /// The fastest runs that are left out of a full submission's score, and as many of the slowest.
  Count unscored_runs = 1;
};

/// An unknown name gives the defaults.
const MlperfBenchmark& mlperf_benchmark(std::string_view name);

}  // namespace epochcast::studies
