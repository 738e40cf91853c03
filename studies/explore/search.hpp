#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "core/parallel.hpp"
#include "studies/explore/condition.hpp"
#include "studies/explore/grid.hpp"

namespace epochcast::studies {

struct Objective {
  std::string field;
  double sign = 1;  ///< -1 to maximise.
};

struct SearchOptions {
  std::vector<Objective> objectives;
  std::vector<Condition> conditions;
  std::size_t threads = 0;  ///< 0: every core.
  Progress progress;
};

/// The Pareto front, by the first objective: the points that meet every condition, and that no other such point equals
/// in all objectives and beats in one. Its rows have intervals, and `searched` counts what became of the other points.
///
/// It is branch and bound, and finds what a full sweep would. Points are simulated in the order of their bounds (see
/// bounds.hpp), and one whose bound already breaks a condition, or loses to the front, is not simulated at all.
Json search(const Grid& grid, const SearchOptions& options, Notes& notes);

}  // namespace epochcast::studies
