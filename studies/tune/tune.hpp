#pragma once

#include "studies/tune/layout_search.hpp"

namespace epochcast::studies {

/// The fastest layouts that fit, fastest first. Each row is the prediction that its `chosen` keys give, with those keys
/// among its fields. Throws InputError, saying what would fit, if none does.
///
/// A row is `within_noise` if a run of it could well beat a run of the first. `searched` counts what became of the
/// layouts. With `exhaustive` the layouts are chosen by their folded steps, and then predicted and ordered
/// exhaustively.
Json tune(const Input& scenario, const Calibration& calibration, const TuneOptions& options, Notes& notes);

/// The keys of the fastest, to merge into the scenario.
Json fastest_keys(const Input& scenario, const Calibration& calibration, const SimulationOptions& simulation,
                  const Progress& progress = {});

/// Sets a prediction's `chosen`, and gives it those of the keys that it lacks.
void add_chosen_keys(Json& row, const Json& keys);

}  // namespace epochcast::studies
