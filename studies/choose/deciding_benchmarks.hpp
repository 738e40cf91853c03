#pragma once

#include <nlohmann/json.hpp>

#include "core/parallel.hpp"
#include "studies/choose/assessment.hpp"

namespace epochcast::studies {

/// The benchmarks to ask of the vendors of two offers, the most telling first.
///
/// Each is the first row of `suggest` for one workload on one of the two, with its `offer` and `workload`. They are
/// ordered by how far each alone narrows the doubt of the ratio of the offers. `ratio_interval_after` and
/// `probability_settled` are for a benchmark and all before it, and the list ends once that is likely enough.
Json deciding_benchmarks(const Assessment& leader, const Assessment& rival, const Question& question,
                         Criterion criterion, const Progress& progress);

}  // namespace epochcast::studies
