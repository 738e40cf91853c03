#pragma once

#include <vector>

#include "core/input/fields.hpp"
#include "models/training/scenario.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// The keys of a scenario that say where its data lives.
const Section<DataSettings>& data_fields();
const Section<GivenTimes>& given_fields();
const Section<Prices>& price_fields();
/// A workload's `data`.
const Section<RecordFormat>& record_fields();
/// The tables of a workload's `convergence`, and of one of its points.
std::vector<SectionInfo> convergence_sections();

/// A workload's `convergence`, for a scenario whose workload, rules and samples are already set.
ConvergenceCurve parse_convergence(const Input& section, const Scenario& scenario);

}  // namespace epochcast::studies
