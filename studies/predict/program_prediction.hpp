#pragma once

#include "studies/formats/program_scenario_format.hpp"
#include "studies/predict/predict.hpp"

namespace epochcast::studies {

/// As plan_prediction(). The only plan is the whole program, and the fields are `time_s`, `energy_j` and `cost`.
Pending plan_program_prediction(const Input& scenario, const Calibration& calibration, const PredictOptions& options);

}  // namespace epochcast::studies
