// The output of the Intel MPI Benchmarks (IMB-MPI1). Times are the slowest rank's.

#include <fmt/format.h>

#include "core/input/text.hpp"
#include "studies/readers/collective_rows.hpp"
#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

/// The operation of a benchmark, or nothing for Multi-, non-blocking and vector forms, which time something else.
std::string_view imb_op(std::string_view benchmark) {
  const std::string name = lower_case(benchmark);
  const std::string_view op = collective_op_named(name);
  return op == name || name == "reduce_scatter" || name == "reduce_scatter_block" ? op : "";
}

std::vector<Json> read_imb(std::string_view text, const LogPlace& file) {
  std::vector<Json> rows;
  std::string_view op;
  Count ranks = 0;
  std::optional<CollectiveTest> test;
  std::size_t time_column = 0;
  std::size_t columns = 0;
  bool finished = false;
  bool skipped = false;
  for (LogLines lines(text); const LogLine* line = lines.next();) {
    if (line->word(1) == "Benchmarking") {
      op = imb_op(line->word(2));
      test.reset();
      finished = false;
      skipped = skipped || op.empty();
      if (op.empty())
        file.warn(fmt::format("the benchmark {} is not one that we read (skipped)", quoted(line->word(2))));
    } else if (line->word(1) == "#processes") {
      ranks = parse_count(line->word(3)).value_or(0);
    } else if (line->has("additional process")) {
      op = "";
      skipped = true;
      file.warn("tables timed on only some of the ranks were skipped, as their nodes are unknown; see IMB's -npmin");
    } else if (line->word(0) == "#bytes" && !op.empty()) {
      test = mpi_test(op, ranks, file);
      time_column = std::min(line->index("t_max[usec]"), line->index("t[usec]"));
      columns = line->words.size();
    } else if (line->has("MPI_Finalize")) {
      finished = true;
      test.reset();
    } else if (test && line->words.size() >= columns) {
      const auto size = parse_count(line->word(0), 0);
      const auto time_us = parse_positive(line->word(time_column));
      if (size && time_us) add_mpi_row(rows, *test, file, line->number, *size, *time_us);
    }
  }
  if (rows.empty() && !skipped) file.fail("has no run in it: IMB printed no timings");
  if (!finished) file.warn("is truncated; the rows that it has were read");
  return rows;
}

}  // namespace

LogFormat imb_format() {
  return {"IMB",
          [](std::string_view text) { return mentions(text, "# Benchmarking ") || mentions(text, "MPI Benchmarks "); },
          read_imb};
}

}  // namespace epochcast::studies
