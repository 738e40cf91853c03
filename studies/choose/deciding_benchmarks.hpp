#pragma once

#include <nlohmann/json.hpp>

#include "core/parallel.hpp"
#include "studies/choose/assessment.hpp"

namespace epochcast::studies {

/// The workloads to have the vendors of two offers benchmark, the most telling first.
///
/// Each has its `runs`: for each offer, the first row of `suggest`. Both vendors are asked, since a run on one machine
/// alone would set it apart from the doubt that the two share. `ratio_interval_after` and `probability_settled` are for
/// a workload and all before it, and the list ends once that is likely enough.
Json deciding_benchmarks(const Assessment& leader, const Assessment& rival, const Question& question,
                         Criterion criterion, const Progress& progress);

}  // namespace epochcast::studies
