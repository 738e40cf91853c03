#pragma once

#include "core/input/fields.hpp"
#include "models/layers/stated_collective.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// In all layers of a workload, after repeats.
inline constexpr std::size_t kMostStatedCollectives = 100'000;

/// An item of a timed layer's `collectives`.
const Section<StatedCollective>& stated_collective_fields();
/// A workload's `gradient_reduction`.
const Section<StatedReduction>& stated_reduction_fields();

}  // namespace epochcast::studies
