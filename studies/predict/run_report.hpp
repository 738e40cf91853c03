#pragma once

#include "studies/predict/run_prediction.hpp"

namespace epochcast::studies {

/// The figures of a run and, if the options ask for a report, its result as JSON.
Answer answer_run(const RunPrediction& prediction, const PredictOptions& options);

/// Plans a scenario, and answers it so.
Pending plan_run_answer(const Input& scenario, const Calibration& calibration, const PredictOptions& options);

/// The fields `staleness` or `minibatch`: the distribution of a count, times `unit`.
Json report_counts(const char* name, const CountDistribution& counts, Count unit);

/// Sets `defaults` and `warnings`.
void report_notes(Json& result, const Notes& notes);

}  // namespace epochcast::studies
