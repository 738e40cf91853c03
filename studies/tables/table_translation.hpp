// Tables with people's own headers become tables with ours.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/notes.hpp"
#include "studies/tables/row_translation.hpp"

namespace epochcast::studies {

/// Remembers headers, as the rows of a table have few: they differ only where a cell is empty.
class KnownHeaders {
 public:
  const TableHeader& of(const Input& row);

 private:
  std::map<std::vector<std::string>, TableHeader> headers_;
};

/// The rows under our column names, and a warning for each file that names the columns not used. Translating the
/// result again changes nothing.
///
/// `stated` holds `--set`, which is already merged into the rows. A row that would be misread is an InputError among
/// measurements and a warning in a listing. Among questions it is left for predict_table(), which answers the others.
std::vector<Input> translate_table(std::vector<Input> rows, const Input& stated, RowUse use, Notes& notes);

}  // namespace epochcast::studies
