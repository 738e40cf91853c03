#pragma once

#include "core/input/input.hpp"
#include "models/training/scenario.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// A scenario's storage keys, and the `data` of its workload's file.
DataSettings parse_data_settings(const Input& scenario, const Input& workload);

/// A workload's `convergence`, for a scenario whose workload, rules and samples are already set.
ConvergenceCurve parse_convergence(const Input& section, const Scenario& scenario);

GivenTimes parse_given(const Input& given);
Prices parse_prices(const Input& prices);

}  // namespace epochcast::studies
