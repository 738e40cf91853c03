#pragma once

#include <optional>

#include "studies/predict/predict.hpp"

namespace epochcast::studies {

/// The prediction of a training run, with whatever slopes the calibration traces. With `known_epoch`, the fields also
/// hold `time_to_train_given_epoch_s`, which tells an error in the step from one in the rest of the run.
Pending plan_run_prediction(const Input& scenario, const Calibration& calibration, const PredictOptions& options,
                            std::optional<Seconds> known_epoch = {});

}  // namespace epochcast::studies
