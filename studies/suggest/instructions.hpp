#pragma once

#include <string>

#include "studies/suggest/experiments.hpp"

namespace epochcast::studies {

/// How to measure an experiment: the `task` in a sentence, `what` with any figures to note besides, the `command` that
/// runs it under Slurm, and `then` the one that adds its log to the calibration. Both commands are quoted for a POSIX
/// shell.
Json instructions_for(const Experiment& experiment, const ExpectedMeasurement& expected, const RunPrediction& question);

}  // namespace epochcast::studies
