#pragma once

#include <string>
#include <vector>

#include "studies/tables/table_header.hpp"

namespace epochcast::studies {

/// What the rows of a table are for.
enum class RowUse {
  kMeasurements,  ///< To fit or to score.
  kQuestions,     ///< To predict. Their measured columns may hold anything.
  kListing,       ///< To print. They may be incomplete.
};

struct ColumnProblem {
  std::string column;
  std::string message;  ///< With the file, the line and the column.
};

struct TranslatedRow {
  /// A column that was translated is null, which counts as left out. The others are as they were.
  Input row;
  std::vector<std::string> unused;
  std::vector<ColumnProblem> errors;  ///< With these the row would be misread.
  std::vector<ColumnProblem> doubts;  ///< Why an unused column could not be read, though the row can do without it.
};

/// One row under our column names. `stated` has the columns that came from `--set`, which win over the table's.
TranslatedRow translate_row(const Input& row, const TableHeader& header, const Input& stated, RowUse use);

}  // namespace epochcast::studies
