#pragma once

#include "core/input/text.hpp"
#include "tests/studies/readers/reading.hpp"

namespace epochcast::tests {

/// A log from "seconds key[=value] [epoch_num [step_num]] [name=value ...]" records between commas.
inline std::string mllog(std::string_view records, double offset = 0) {
  std::string text;
  for (const std::string_view record : split(records, ',')) {
    const std::vector<std::string_view> words = split(trim(record), ' ');
    const std::vector<std::string_view> setting = split(words[1], '=');
    std::vector<std::string> metadata;
    if (setting[0] == "run_stop") metadata.emplace_back(R"("status": "success")");
    for (std::size_t i = 2; i < words.size(); ++i) {
      const std::vector<std::string_view> parts = split(words[i], '=');
      const std::string_view unnamed = i == 2 ? "epoch_num" : "step_num";
      metadata.push_back(fmt::format(R"("{}": {})", parts.size() > 1 ? parts.front() : unnamed, parts.back()));
    }
    text += fmt::format(R"(  0: :::MLLOG {{"time_ms": {}, "key": "{}", "value": {}, "metadata": {{{}}}}}{})",
                        1.7e12 + 1000 * (offset + parse_number(words[0]).value()), setting[0],
                        setting.size() > 1 ? setting[1] : "null", fmt::join(metadata, ", "), '\n');
  }
  return text;
}

/// The records of `count` periods, each after a comma. `records` takes a period's index and its start.
template <class Records>
std::string repeated(int count, int seconds, const Records& records) {
  std::string text;
  for (int i = 0; i < count; ++i) text += ", " + records(i, i * seconds);
  return text;
}

/// The cells under the names between spaces, as "60 4 -".
inline std::string columns(const Reading& reading, std::string_view names) {
  std::vector<std::string> cells;
  for (const std::string_view name : split(names, ' ')) cells.push_back(reading.column(std::string(name)));
  return fmt::format("{}", fmt::join(cells, " "));
}

}  // namespace epochcast::tests
