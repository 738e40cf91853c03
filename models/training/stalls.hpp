#pragma once

#include <span>

#include "core/count.hpp"
#include "core/engine/timeline.hpp"
#include "models/namespace.hpp"

namespace epochcast::models {

/// The time of stages that work side by side, when their times vary from batch to batch, over that of the slowest.
///
/// A plan has the mean times, with which the slowest stage sets the pace. Real times are uneven, so a queue between two
/// stages runs empty or full before that. With `queue` places, stages take (sum of t^p)^(1/p) with p = queue + 2. At
/// the usual two places that is 19% more for two equal stages, and 1.5% more at a ratio of two, which is about what an
/// M/M/1 queue loses with five.
Traced uneven_factor(std::span<const Duration> stages, Count queue = 2);

/// What uneven times add to a plan's length, where each of its further readings is the time of one stage.
Duration stalls_of(const Timeline& timeline, Count queue = 2);

}  // namespace epochcast::models
