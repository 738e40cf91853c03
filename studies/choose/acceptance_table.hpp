#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "studies/choose/assessment.hpp"

namespace epochcast::studies {

/// The figures that the delivered machine should reach: of each workload's chosen runs, of an all-reduce and of its
/// file system. A line has the columns by which a measured row is matched to it, a `figure`, its `expected` value and a
/// `tolerance_percent`, which for a time reaches to the end of its 90% interval. See acceptance_check.hpp.
Json acceptance_table(const Assessment& assessment, const Question& question);

/// The table as a file. It leaves out `limit`, which follows from the two columns that a buyer may edit.
std::string acceptance_csv(const Json& table);

}  // namespace epochcast::studies
