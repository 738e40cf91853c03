#pragma once

#include <vector>

#include "models/run/whole_run.hpp"

namespace epochcast::models {

/// Of runs that differ only in where their data lies, the one that a scenario without `staging` gets. The first has the
/// usual place, and the others are those of rival_places().
///
/// It is the one that ends soonest, so that more memory or a larger drive, which only add places, never lengthen a run.
RunTimes quickest_run(const Scenario& scenario, std::vector<RunTimes> runs, Notes& notes);

/// An asynchronous step is slow to simulate, and known only to 1%. If its data is usually in memory, the other places
/// are therefore simulated only where rivals_could_matter().
bool tries_rivals_on_demand(const Scenario& scenario, const DataSpec& usual);

/// Whether the copy to memory, which is all that another place can save, is over 1% of a run whose epochs are known.
bool rivals_could_matter(const Scenario& scenario, const RunTimes& in_memory);

}  // namespace epochcast::models
