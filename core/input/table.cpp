#include "core/input/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <utility>

#include "core/input/decimal_mark.hpp"
#include "core/input/text.hpp"

namespace epochcast::core {
namespace {

constexpr std::string_view kCsvSeparators = ",;\t";
constexpr std::size_t kMostCsvColumns = 1024;
constexpr std::size_t kMostCsvRows = 400'000;
constexpr std::size_t kMostCsvCells = 5'000'000;
constexpr int kMostRowsAboveHeader = 20;

struct CsvRecord {
  std::size_t line = 0;
  std::vector<std::string> cells;  ///< Trimmed, and without the empty ones at the end.
  bool unclosed = false;
};

/// RFC 4180, with any line ending. Boost's tokenizer is of no use here: it knows neither doubled quotes nor line
/// breaks.
class CsvScanner {
 public:
  CsvScanner(std::string_view text, char separator) : rest_(text), stops_{separator, '\r', '\n'} {}

  /// The next record that is neither empty nor a comment.
  std::optional<CsvRecord> next() {
    comment_ = {};
    while (!rest_.empty()) {
      CsvRecord record{.line = line_};
      const bool may_be_comment = !std::exchange(at_header_, false);
      if (may_be_comment && (rest_.starts_with("# ") || rest_.starts_with("```"))) {
        if (rest_.starts_with('#')) comment_ = rest_, comment_line_ = line_;
        take(rest_.find_first_of("\r\n"));
      } else {
        do {
          std::string text = cell(record);
          // Past the limit one cell is kept, to be refused.
          if (record.cells.size() < kMostCsvColumns + (text.empty() ? 0 : 1)) record.cells.push_back(std::move(text));
        } while (skip(stops_[0]));
      }
      skip('\r');
      skip('\n');
      ++line_;
      while (!record.cells.empty() && record.cells.back().empty()) record.cells.pop_back();
      if (!record.cells.empty()) return record;
    }
    return std::nullopt;
  }

  /// A scanner that starts with the last comment above the latest record, and reads it as a record.
  [[nodiscard]] CsvScanner from_comment() const {
    CsvScanner scanner(comment_, stops_[0]);
    scanner.line_ = comment_line_;
    scanner.at_header_ = true;
    return scanner;
  }

 private:
  bool skip(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }
  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string cell(CsvRecord& record) {
    std::string text;
    take(rest_.find_first_not_of(' '));
    while (skip('"')) {
      const std::string_view inside = take(rest_.find('"'));
      line_ += std::count(inside.begin(), inside.end(), '\n');
      text += inside;
      record.unclosed = !skip('"');
      if (rest_.starts_with('"')) text += '"';
    }
    text += take(rest_.find_first_of(stops_));
    boost::replace_all(text, "\u00a0", " ");
    return std::string(trim(text));
  }

  std::string_view rest_;
  std::string stops_;
  std::size_t line_ = 1;
  std::string_view comment_;  ///< To the end of the text.
  std::size_t comment_line_ = 0;
  bool at_header_ = false;
};

/// The header is the first of the top records with the most cells that read as names, under any separator.
/// Returns a scanner that starts with it.
CsvScanner find_csv_header(std::string_view text) {
  const auto is_name = [](const std::string& cell) {
    return !cell.empty() && std::isalpha(static_cast<unsigned char>(cell[0])) != 0 &&
           cell.find_first_of(kCsvSeparators) == std::string::npos;
  };
  const auto is_number = [](const std::string& cell) { return parse_number(cell).has_value(); };
  CsvScanner best(text, ',');
  std::ptrdiff_t most = 0;
  for (const char separator : kCsvSeparators) {
    CsvScanner scanner(text, separator);
    for (int above = 0; above <= kMostRowsAboveHeader; ++above) {
      const CsvScanner before = scanner;
      const std::optional<CsvRecord> record = scanner.next();
      if (!record) break;
      const std::ptrdiff_t names = std::count_if(record->cells.begin(), record->cells.end(), is_name);
      if (names > most) best = before, most = names;
      // "# GPUs,..." is a header and no comment if it has a cell for each of the next record's, which has a number.
      const std::optional<CsvRecord> comment = scanner.from_comment().next();
      if (!comment || !std::ranges::any_of(record->cells, is_number)) continue;
      const bool fits =
          comment->cells.size() == record->cells.size() || (above == 0 && comment->cells.size() > record->cells.size());
      const std::ptrdiff_t commented = 1 + std::count_if(comment->cells.begin(), comment->cells.end(), is_name);
      if (fits && commented > std::max<std::ptrdiff_t>(most, 1)) best = scanner.from_comment(), most = commented;
    }
  }
  return best;
}

void check_csv_record(const CsvRecord& record, const std::string& path) {
  const auto fail = [&](std::string_view cause) {
    throw InputError(fmt::format("{}: line {}: {}", path, record.line, cause));
  };
  if (record.unclosed) fail("a quote is never closed");
  if (record.cells.size() > kMostCsvColumns) fail(fmt::format("more than the limit of {} columns", kMostCsvColumns));
  for (const std::string& cell : record.cells) {
    if (std::all_of(cell.begin(), cell.end(), [](unsigned char c) { return c < 0x80; })) continue;
    try {
      Json(cell).dump();
    } catch (const Json::type_error&) {
      fail("the text is not UTF-8; save the table as CSV UTF-8");
    }
  }
}

std::vector<std::string> csv_column_names(const CsvRecord& header, const std::string& path) {
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const std::string& cell : header.cells) {
    std::string name = lower_case(cell);
    std::replace_if(
        name.begin(), name.end(), [](char c) { return c == ' ' || c == '-' || c == '\r' || c == '\n'; }, '_');
    name.erase(std::unique(name.begin(), name.end(), [](char a, char b) { return a == '_' && b == '_'; }), name.end());
    if (!name.empty() && !seen.insert(name).second) {
      throw InputError(fmt::format("{}: line {}: the column {} appears twice", path, header.line, quoted(name)));
    }
    names.push_back(std::move(name));
  }
  return names;
}

/// Whether a spreadsheet would run this, or would were its guards taken off.
bool needs_formula_guard(std::string_view text) {
  const std::size_t first = text.find_first_not_of('\'');
  return first != std::string_view::npos && std::string_view("=+-@\t\r").find(text[first]) != std::string_view::npos &&
         !parse_number(text);
}

std::string csv_cell(std::string_view text) {
  std::string cell = needs_formula_guard(text) ? "'" : "";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return text.find_first_of(",;\t\"\r\n#") == std::string_view::npos ? cell : '"' + cell + '"';
}

std::string csv_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_array() && std::all_of(value.begin(), value.end(), [](const Json& item) { return item.is_string(); })) {
    return fmt::format("{}", fmt::join(value.get<std::vector<std::string>>(), "; "));
  }
  return value.is_null() ? "" : compact_json(value);
}

/// Columns in the order of their first use.
struct CsvColumns {
  std::map<std::string, std::size_t> index;
  std::vector<std::string> header;

  void fill(const Json& object, const std::string& prefix, std::vector<std::string>& cells) {
    for (const auto& [key, value] : object.items()) {
      if (value.is_object()) {
        fill(value, prefix + key + '.', cells);
        continue;
      }
      const auto [column, added] = index.try_emplace(prefix + key, header.size());
      if (added) header.push_back(csv_cell(column->first));
      cells.resize(header.size());
      cells[column->second] = csv_cell(csv_text(value));
    }
  }
};

}  // namespace

std::vector<Input> parse_csv(std::string_view text, const std::string& path) {
  if (text.find('\0') != std::string_view::npos) throw InputError(path + ": is not text; save the table as CSV UTF-8");
  CsvScanner scanner = find_csv_header(text);
  const std::optional<CsvRecord> header = scanner.next();
  if (!header) throw InputError(path + ": is empty; a table needs a header and rows");
  check_csv_record(*header, path);
  const std::vector<std::string> names = csv_column_names(*header, path);

  DecimalMark mark;
  std::size_t count = 0;
  std::size_t cells = 0;
  for (CsvScanner ahead = scanner; const std::optional<CsvRecord> record = ahead.next();) {
    cells += record->cells.size();
    if (++count > kMostCsvRows || cells > kMostCsvCells) {
      throw InputError(
          fmt::format("{}: holds more than the limit of {} rows or {} cells", path, kMostCsvRows, kMostCsvCells));
    }
    for (const std::string& cell : record->cells) mark.observe(cell);
  }

  const std::string directory = std::filesystem::path(path).parent_path().string();
  std::vector<Input> rows;
  rows.reserve(count);
  while (std::optional<CsvRecord> record = scanner.next()) {
    if (record->cells == header->cells) continue;
    check_csv_record(*record, path);
    std::string origin = fmt::format("{}: line {}", path, record->line);
    if (record->cells.size() > names.size()) {
      throw InputError(
          fmt::format("{}: {} cells, but the header on line {} has {}; put quotes around a cell that holds "
                      "the separator",
                      origin, record->cells.size(), header->line, names.size()));
    }
    Json::object_t row;
    row.reserve(record->cells.size());
    for (std::size_t i = 0; i < record->cells.size(); ++i) {
      std::string& cell = record->cells[i];
      if (cell.empty() || names[i].empty()) continue;
      if (cell.starts_with('\'') && needs_formula_guard(cell.substr(1))) cell.erase(0, 1);
      if (!mark.normalise(cell)) {
        throw InputError(
            fmt::format("{}: {}: {} is ambiguous; write it with a decimal point and no thousands separator, "
                        "as every number in the table",
                        origin, names[i], quoted(cell)));
      }
      row.emplace_back(names[i], std::move(cell));
    }
    rows.emplace_back(Json(std::move(row)), std::move(origin), directory);
  }
  return rows;
}

std::string to_csv(const Json& rows) {
  CsvColumns columns;
  std::vector<std::vector<std::string>> lines;
  for (const Json& row : rows) columns.fill(row, "", lines.emplace_back());
  std::string text = fmt::format("{}\n", fmt::join(columns.header, ","));
  for (std::vector<std::string>& cells : lines) {
    cells.resize(columns.header.size());
    text += fmt::format("{}\n", fmt::join(cells, ","));
  }
  return text;
}

}  // namespace epochcast::core
