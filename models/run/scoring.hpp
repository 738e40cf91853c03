#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "core/quantity.hpp"
#include "models/namespace.hpp"

namespace epochcast::models {

/// One run on the wall clock. The scoring rules are those of mlcommons/training_policies, hpc_training_rules.adoc.
struct ClockedRun {
  Seconds start, stop;
  bool converged = true;
};

struct Score {
  Seconds time_to_train;
  std::vector<std::size_t> scored;  ///< The runs that count.
};

/// Strong scaling: the mean without the fastest and the slowest run. A run that did not converge is the slowest, and
/// with two such there is no score. Fewer than three runs cannot be trimmed, and give the mean of those that converged.
std::optional<Score> strong_scaling_score(std::span<const ClockedRun> runs);

/// Weak scaling: from the first start to the last stop of the instances that converged.
std::optional<Score> weak_scaling_score(std::span<const ClockedRun> runs);

}  // namespace epochcast::models
