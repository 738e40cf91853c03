// The output of IOR 3 and 4. A test's reads are one row and its writes another, each the mean over the repetitions.

#include <fmt/format.h>

#include <array>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <filesystem>
#include <map>

#include "studies/readers/log_format.hpp"
#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

struct IorResults {
  std::size_t line = 0;
  double transfer_kib = 0;
  std::vector<double> mib_per_s;
};

struct IorTest {
  Count tasks = 0, per_node = 0;
  std::size_t transfer_column = 0, columns = 0;
  std::map<std::string_view, IorResults> by_access;
};

/// "clients = 16 (8 per node)" until 3.1; later "tasks : 16" and "clients per node : 8".
void note_ior_layout(const LogLine& line, IorTest& test) {
  if (line.word(0) == "clients" && line.word(1) == "=") {
    test.tasks = parse_count(line.word(2)).value_or(0);
    test.per_node = line.word(3).starts_with('(') ? parse_count(line.word(3).substr(1)).value_or(0) : 0;
  } else if (line.word(0) == "tasks" && line.word(1) == ":") {
    test.tasks = parse_count(line.word(2)).value_or(0);
  } else if (line.text.starts_with("clients per node")) {
    test.per_node = parse_count(line.words.back()).value_or(0);
  }
}

void add_ior_rows(std::vector<Json>& rows, IorTest& test, const LogPlace& file) {
  constexpr double kKibi = 1024;
  for (const std::string_view access : {"write", "read"}) {
    if (!test.by_access.contains(access)) continue;
    const IorResults& results = test.by_access[access];
    if (test.tasks == 0 || test.per_node == 0) {
      file.fail(fmt::format("line {}: clients: the options above the results do not give them", results.line));
    }
    Json row = Json::object();
    row["id"] = fmt::format("{}:{}", std::filesystem::path(file.path).filename().string(), results.line);
    row["tier"] = "shared";
    row["access"] = access;
    row["nodes"] = (test.tasks + test.per_node - 1) / test.per_node;
    row["processes_per_node"] = test.per_node;
    row["transfer_bytes"] = results.transfer_kib * kKibi;
    row["bandwidth_bytes_per_s"] = boost::math::statistics::mean(results.mib_per_s) * kKibi * kKibi;
    row["raw"] = file.path;
    rows.push_back(std::move(row));
  }
  file.limit(rows.size(), kMostLogRows, "rows");
  test.by_access.clear();
  test.columns = 0;
}

std::vector<Json> read_ior(std::string_view text, const LogPlace& file) {
  std::vector<Json> rows;
  IorTest test;
  bool finished = false;
  for (LogLines lines(text); const LogLine* line = lines.next();) {
    const std::string_view first = line->word(0);
    if (first == "api" || first == "Summary" || first == "Operation") {
      add_ior_rows(rows, test, file);
      finished = first != "api";
    } else if (first == "access" && line->word(1) == "bw(MiB/s)") {
      test.transfer_column = line->index("xfer(KiB)");
      test.columns = line->words.size();
    } else if (first == "Max") {
      finished = true;
    } else if ((first == "write" || first == "read") && test.columns > 0) {
      const auto bandwidth = parse_positive(line->word(1));
      const auto transfer = parse_positive(line->word(test.transfer_column));
      if (!bandwidth || !transfer || line->words.size() <= test.transfer_column + 1) continue;
      test.by_access.try_emplace(first, IorResults{line->number, *transfer})
          .first->second.mib_per_s.push_back(*bandwidth);
    } else {
      note_ior_layout(*line, test);
    }
  }
  add_ior_rows(rows, test, file);
  if (rows.empty()) file.fail("has no run in it: IOR printed no results");
  if (!finished) file.warn("is truncated; the rows that it has were read");
  return rows;
}

}  // namespace

LogFormat ior_format() {
  return {"IOR", [](std::string_view text) { return mentions(text, "Coordinated Test of Parallel I/O"); }, read_ior};
}

}  // namespace epochcast::studies
