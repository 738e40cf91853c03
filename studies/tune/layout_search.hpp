#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/parallel.hpp"
#include "models/lowering/lowering.hpp"
#include "studies/tune/layout_space.hpp"

namespace epochcast::studies {

struct TuneOptions {
  SimulationOptions simulation;
  std::size_t top = 10;
  bool distinct = false;    ///< Only the fastest of those with the same tensor, context, pipeline and expert degrees.
  bool prune = true;        ///< Otherwise every layout that fits is simulated.
  std::size_t threads = 0;  ///< 0: every core.
  Progress progress;
};

struct FastestLayouts {
  std::vector<Layout> layouts;  ///< The fastest first, and of equals the plainest.
  std::size_t considered = 0;
  /// Of those that no bound ruled out first.
  std::size_t too_large = 0, fit = 0;
  /// Of those that fit.
  std::size_t simulated = 0, cannot_run = 0;
  std::string first_error;  ///< Of one that cannot run.
};

/// The `top` layouts that fit and have the shortest folded step.
///
/// It is best-first branch and bound. The branches with the least bounds are opened, or get a tighter bound, or at last
/// are simulated. It ends when every bound is above the slowest of the `top`, so it finds what a full sweep would.
FastestLayouts fastest_layouts(const LayoutSpace& space, const Calibration& calibration, const TuneOptions& options);

}  // namespace epochcast::studies
