#pragma once

#include <vector>

#include "core/input/fields.hpp"
#include "models/jitter/jitter.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

inline constexpr std::size_t kMostSlowGroups = 64;

/// The tables of `jitter`, and of an entry of `slow_ranks`.
std::vector<SectionInfo> jitter_sections();

/// Reads the members `jitter` and `slow_ranks` of a scenario. Both may be left out.
///
///     "jitter": {"distribution": "lognormal", "cv": 0.3, "shift": "90 ms"}
///     "slow_ranks": [{"count": 1, "factor": 1.5}, {"nodes": 2, "device": "p100-sxm2"}]
JitterSpec parse_jitter(const Input& scenario, Count ranks, Count ranks_per_node);

}  // namespace epochcast::studies
