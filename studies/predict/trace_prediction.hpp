#pragma once

#include "studies/formats/workload_format.hpp"
#include "studies/predict/predict.hpp"

namespace epochcast::studies {

/// As plan_prediction(), for a scenario whose workload is `file` and has a trace. The fields are those of a program,
/// and `step_s`.
Pending plan_trace_answer(const Input& scenario, const WorkloadFile& file, const Calibration& calibration,
                          const PredictOptions& options);

}  // namespace epochcast::studies
