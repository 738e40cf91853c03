#pragma once

#include "studies/predict/predict.hpp"

namespace epochcast::studies {

/// Whether each prediction like this one takes seconds: it is exhaustive, or asynchronous.
bool takes_long(const Json& result, const SimulationOptions& options);

/// What 10% more of each resource buys, found by simulating again. For each resource that the platform states, it is
/// the share of `step_s` and of `time_to_train_s` (for a program, `time_s`) that is saved; `result` is the prediction.
Json sensitivities(const Input& scenario, const Json& result, const Calibration& calibration,
                   const SimulationOptions& options);

}  // namespace epochcast::studies
