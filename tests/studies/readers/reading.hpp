#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "studies/readers/reader.hpp"
#include "tests/support.hpp"

namespace epochcast::tests {

struct Reading {
  Json rows = Json::array();
  std::string warnings;  ///< One to a line.

  /// One column of every row, as "1 2 4".
  [[nodiscard]] std::string column(const std::string& name) const {
    std::vector<std::string> cells;
    for (const Json& row : rows) {
      const Json cell = row.value(name, Json("-"));
      cells.push_back(cell.is_number()   ? fmt::format("{:.9g}", cell.get<double>())
                      : cell.is_string() ? cell.get<std::string>()
                                         : cell.dump());
    }
    return fmt::format("{}", fmt::join(cells, " "));
  }
};

inline Reading read_path(const std::string& path, std::string_view stated = "{}") {
  Notes notes;
  Reading reading;
  for (const Input& row : read_measurements(std::vector{path}, json_input(stated), notes))
    reading.rows.push_back(row.json());
  reading.warnings = fmt::format("{}", fmt::join(notes.warnings, "\n"));
  return reading;
}

inline Reading read_text(std::string_view text, std::string_view stated = "{}", std::string_view name = "job.log") {
  const Scratch scratch;
  return read_path(scratch.write(name, text), stated);
}

inline std::string sample_log(std::string_view name) {
  return read_file(fmt::format("tests/studies/readers/samples/{}", name), kLargestLogBytes);
}

}  // namespace epochcast::tests
