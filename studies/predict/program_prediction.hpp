#pragma once

#include "studies/predict/predict.hpp"

namespace epochcast::studies {

/// Whether the scenario's workload is a program, which does not train.
bool runs_program(const Input& scenario);

/// As plan_prediction(). The only plan is the whole program, and the fields are `time_s`, `energy_j` and `cost`.
Pending plan_program_prediction(const Input& scenario, const Calibration& calibration, const PredictOptions& options);

}  // namespace epochcast::studies
