#pragma once

#include <span>
#include <vector>

#include "studies/readers/kineto_steps.hpp"

namespace epochcast::studies {

// What a profile's rows say of its communication, in the terms of a workload.

/// Of steps with the same layers, those with the commonest list of collectives. Others may log a metric.
std::vector<const TracedStep*> steps_with_usual_traffic(std::span<const TracedStep> steps, const LogPlace& file);

/// A timed layer's `collectives`, from the same pass of each of those steps. Sizes and overlaps are medians.
Json collectives_of_pass(std::span<const TracedPass* const> passes, std::string_view pass_name);

/// The keys of a workload's `gradient_reduction` that are not at their default, each with "reduction_" before it.
Json reduction_columns(const StepGradients& gradients);

/// Refuses more collectives than a workload holds. Warns where the step's records disagree with each other, or leave
/// something open.
void check_traffic(const KinetoTrace& trace, const TracedStep& step, const LogPlace& file);

}  // namespace epochcast::studies
