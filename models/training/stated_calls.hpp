#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "models/layers/stated_collective.hpp"
#include "models/training/step.hpp"

namespace epochcast::models {

/// What the workload states for one of the step's layers.
std::span<const StatedCollective> stated_collectives(const StepWork& work, const LayerWork& layer);

/// The group in a job of the scenario's size. One that does not divide the job shrinks until it does, with a warning.
RankGroups groups_in_job(const StatedGroup& group, const StepContext& context);

/// A stated collective in the scenario's job.
struct StatedCall {
  CollectiveCall call;
  Seconds overlap;
};

/// The layer's collectives in one phase, without those that have a rank to themselves. Links carry both directions at
/// once, so a receive is left out if a send of its size goes with it.
std::vector<StatedCall> stated_calls(const LayerWork& layer, StepPhase phase, const StepContext& context);

/// For the methods that have no place for stated collectives, which `method` names.
void warn_of_unused_collectives(const StepContext& context, std::string_view method);

}  // namespace epochcast::models
