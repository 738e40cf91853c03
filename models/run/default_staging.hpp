#pragma once

#include <vector>

#include "models/run/whole_run.hpp"

namespace epochcast::models {

/// Of runs that differ only in where their data lies, the one that a scenario without `staging` gets. The first has the
/// usual place, and the others are those of rival_places().
///
/// It is the one that ends soonest, so that more memory or a larger drive, which only add places, never lengthen a run.
RunTimes quickest_run(const Scenario& scenario, std::vector<RunTimes> runs, Notes& notes);

}  // namespace epochcast::models
