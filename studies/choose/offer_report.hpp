#pragma once

#include <nlohmann/json.hpp>

#include "studies/choose/assessment.hpp"

namespace epochcast::studies {

/// A scenario's keys, but for its labels, its platform and its workload.
Json keys_of_job(const Input& scenario);

/// What a row of `choose` says of one offer by itself: its size, its scores on the mix and on each workload, its whole
/// life, and what was assumed for it.
Json report_offer(const Assessment& assessment, const Question& question);

}  // namespace epochcast::studies
