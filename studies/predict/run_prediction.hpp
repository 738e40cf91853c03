#pragma once

#include <map>
#include <string>

#include "models/run/economy.hpp"
#include "models/run/power.hpp"
#include "models/run/whole_run.hpp"
#include "studies/predict/predict.hpp"

namespace epochcast::studies {

/// A training run, predicted. Its times carry whatever slopes the calibration traces.
struct RunPrediction {
  Input stated;  ///< The scenario before it was parsed.
  Scenario scenario;
  Calibration calibration;
  RunTimes run;
  Economy bill;
  RunPower power;
  Traced power_error = 1;  ///< The model's own, as a factor with a slope.
  Notes notes;

  /// The nodes are held, and draw power, while they stage, whatever the rules count.
  [[nodiscard]] Duration held_time() const;
  /// Every figure that a table can measure, under the name that it has there and in a result.
  [[nodiscard]] std::map<std::string, Traced> figures() const;
};

using PendingRunPrediction = Planned<RunPrediction>;

/// The domain of the calibration whose rows are runs like this scenario: `transformers` or `runs`.
std::string_view domain_of_run(const Input& scenario);

PendingRunPrediction plan_run_prediction(const Input& scenario, const Calibration& calibration,
                                         const PredictOptions& options);

}  // namespace epochcast::studies
