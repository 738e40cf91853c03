#pragma once

#include "models/training/step.hpp"

namespace epochcast::models {

/// Throws InputError if the scenario has too many workers, or asks for what only synchronous training has.
void check_asynchronous(const Scenario& scenario);

/// The mean update of `async-allreduce` or `parameter-server`, with the same layers, network and storage as a
/// synchronous step. Its plans time loading and the all-reduce alone; finishing it runs the workers until they settle.
/// The first plan is one worker's cycle without any waiting, for a timeline.
///
/// The times are the simulation's. Their slopes are those of the stages, each weighted by its simulated share.
PendingStep asynchronous_step(const StepContext& context);

}  // namespace epochcast::models
