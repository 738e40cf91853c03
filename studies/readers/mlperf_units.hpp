#pragma once

#include <optional>
#include <span>
#include <string>

#include "studies/readers/mlperf_marks.hpp"
#include "studies/readers/mlperf_settings.hpp"

namespace epochcast::studies {

/// What one count of a counter stands for.
struct MlperfUnit {
  bool is_epoch = false;
  double samples = 0;  ///< 0 for an epoch whose size is not known.
};

/// The counter by which a log's evaluations are placed.
struct MlperfCounter {
  MlperfCounterKey key = MlperfCounterKey::kEpochNum;
  std::optional<MlperfUnit> unit;
  double origin = 0;  ///< Its value before any training: -1 where evaluations carry the number of an epoch, from 0.
  std::string doubt;  ///< Why there is no unit.
};

MlperfCounter mlperf_evaluation_counter(const MlperfMarks& marks, const MlperfSizes& sizes);

/// The unit of an `epoch_num` or `epoch_count` that goes up by `rise` at a time.
std::optional<MlperfUnit> unit_of_epoch_key(double rise, const MlperfMarks& marks, const MlperfSizes& sizes);

/// The samples in one count of a series of step lines, or 0 if the log does not tell.
double samples_in_line_count(MlperfCounterKey key, std::span<const MlperfStepLine> lines, const MlperfSizes& sizes);

}  // namespace epochcast::studies
