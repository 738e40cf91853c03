#pragma once

#include "studies/predict/program_prediction.hpp"

namespace epochcast::studies {

/// As plan_prediction(). The fields are `time_s`, `energy_j` and `cost`.
Pending plan_program_answer(const Input& scenario, const Calibration& calibration, const PredictOptions& options);

/// The name of a limit where the tier is known, as it is for a phase or a row of storage: "file system", "local drive".
std::string_view name_within_tier(Limit limit);

}  // namespace epochcast::studies
