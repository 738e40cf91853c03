#pragma once

#include <string>
#include <vector>

#include "studies/tables/table_columns.hpp"

namespace epochcast::studies {

/// A column that states one of ours under another name.
struct ForeignColumn {
  std::string name;
  const Synonym* synonym;  ///< Null where the name is ours but for its spelling, as "Local batch" is.
  double unit_s = 1;       ///< The unit of time in its name.
};

/// The foreign columns that state one thing.
struct ColumnRivals {
  std::string ours;
  std::vector<ForeignColumn> columns;
};

struct UnknownColumn {
  std::string name;
  const LookAlike* resembles;  ///< Or null.
};

/// What follows from the names of a row's columns alone, and so is worked out once for all rows that have them.
struct TableHeader {
  const TableColumns* columns = nullptr;   ///< Null for rows that are to be left as they are.
  std::vector<ColumnRivals> translations;  ///< In the order in which to make them.
  std::vector<UnknownColumn> unknown;      ///< All that are not ours, translated or not.
};

/// Whether some kind of table has this column, under our name or another.
bool is_known_column(const std::string& name);

/// Rows of no known kind, and rows that epochcast printed as results, get a header without `columns`.
TableHeader understand_header(const std::vector<std::string>& names);

}  // namespace epochcast::studies
