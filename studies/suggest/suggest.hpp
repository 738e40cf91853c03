#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/notes.hpp"
#include "core/parallel.hpp"
#include "studies/predict/predict.hpp"

namespace epochcast::studies {

struct SuggestOptions {
  /// With neither limit, a quarter of the question's nodes.
  std::optional<Count> most_nodes;
  std::optional<double> most_node_hours;
  /// Whose interval is to narrow: one that the prediction has an interval for. By default `train_epoch_s`, or without a
  /// data set `step_s`.
  std::optional<std::string> field;
  SimulationOptions simulation;
  Progress progress;
};

struct Suggestion {
  Json row;                     ///< As `suggest` prints it.
  std::vector<Input> expected;  ///< The rows of measurements that it is expected to give.
};

/// The runs and benchmarks within the limits that would narrow the scenario's interval, the most useful first.
///
/// Each is imagined to come out as predicted, and added to the calibration. The doubt that is then left does not depend
/// on its outcome, to first order.
std::vector<Suggestion> ranked_suggestions(const Input& scenario, const Calibration& calibration,
                                           const SuggestOptions& options, Notes& notes);
/// Their rows.
Json suggest_measurements(const Input& scenario, const Calibration& calibration, const SuggestOptions& options,
                          Notes& notes);

/// The calibration as it would be once these rows, of one kind, were measured as it predicts them.
Calibration after_measuring(const Calibration& calibration, std::span<const Input> rows);

}  // namespace epochcast::studies
