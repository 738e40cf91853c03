#pragma once

#include <span>
#include <vector>

#include "core/notes.hpp"
#include "studies/tables/cases.hpp"

namespace epochcast::studies {

/// A measured row as a calibration keeps it. It names no file, so it means the same wherever the calibration goes.
struct StoredRow {
  Input row;
  /// The keys that were filled in for good when it was first fitted, such as its stack, and why.
  Json assumed = Json::object();
};

/// The rows of these cases, with the files that they name written out in them. A run gets the stack and the settings
/// that it has under `start`.
std::vector<StoredRow> store_rows(std::span<const CaseSet> sets, const Calibration& start, Notes& notes);

/// Drops each row that repeats an earlier one in all but its labels, and warns of them.
void drop_repeats(std::vector<StoredRow>& rows, Notes& notes);

std::vector<Input> plain_rows(std::span<const StoredRow> rows);

/// As `rows` and `files`, which holds once each object that the rows have in a cell.
Json rows_to_json(std::span<const StoredRow> rows);
/// Empty if the object has no `rows`.
std::vector<StoredRow> rows_from_json(const Input& object);

}  // namespace epochcast::studies
