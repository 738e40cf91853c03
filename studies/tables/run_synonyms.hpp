// Other people's names for the columns of a table of runs.

#pragma once

#include <vector>

#include "studies/tables/table_columns.hpp"

namespace epochcast::studies {

/// The settings come first, since a throughput is read with them.
std::vector<Synonym> run_synonyms();

/// Of the settings of a training run.
std::vector<LookAlike> run_look_alikes();

}  // namespace epochcast::studies
