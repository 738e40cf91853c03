// The output of the OSU Micro-Benchmarks. Times are the slowest rank's with `-f`, and otherwise the ranks' average.

#include <fmt/format.h>

#include "core/input/text.hpp"
#include "studies/readers/collective_rows.hpp"
#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

/// From a title such as "# OSU MPI-CUDA Allreduce Latency Test v5.6.3". Nothing for a test that times something else.
std::string_view osu_op(const LogLine& title) {
  if (!title.has("Latency") || title.has("Non-blocking") || title.word(3).ends_with('v')) return "";
  return title.word(3) == "Latency" ? "pingpong" : collective_op_named(title.word(3));
}

std::vector<Json> read_osu(std::string_view text, const LogPlace& file) {
  std::vector<Json> rows;
  std::optional<CollectiveTest> test;
  std::size_t time_column = 1;
  bool skipped = false;
  for (LogLines lines(text); const LogLine* line = lines.next();) {
    if (line->word(0) == "#" && line->word(1) == "OSU") {
      const std::string_view op = osu_op(*line);
      test = op.empty() ? std::nullopt : std::optional(mpi_test(op, op == "pingpong" ? 2 : 0, file));
      skipped = skipped || !test;
      if (!test)
        file.warn(fmt::format("{} does not time a single operation that we read (skipped)", quoted(line->text)));
    } else if (line->word(1) == "Size") {
      time_column = line->has("Max Latency") ? 3 : 1;
    } else if (test) {
      const auto size = parse_count(line->word(0), 0);
      const std::string_view time = line->word(time_column);
      // OSU prints no last line, so a cut shows only in a time without its two decimals.
      if (size && (time.size() < 4 || time[time.size() - 3] != '.') && line->text.end() == text.end()) {
        file.warn("is truncated; the rows that it has were read");
      } else if (const auto time_us = parse_positive(time); size && time_us) {
        add_mpi_row(rows, *test, file, line->number, *size, *time_us);
      }
    }
  }
  if (rows.empty() && !skipped) file.fail("has no run in it: the OSU benchmark printed no timings");
  return rows;
}

}  // namespace

LogFormat osu_format() {
  return {"OSU", [](std::string_view text) { return mentions(text, "# OSU "); }, read_osu};
}

}  // namespace epochcast::studies
