// The output of NVIDIA/nccl-tests and its ROCm port, in every layout since 2019. Times are the out-of-place ones.

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <filesystem>
#include <set>

#include "core/input/text.hpp"
#include "studies/readers/collective_rows.hpp"
#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

struct NcclTiming {
  std::size_t line = 0;
  Count bytes = 0;
  std::string_view redop;  ///< Empty where the column is blank or missing.
  bool rooted = false;
  double time_us = 0, algbw = 0, busbw = 0;
};

struct NcclTable {
  std::string_view op;
  std::set<std::string_view> hosts, ranks;  ///< Of the first group.
  std::set<Count> listed;                   ///< The ranks of all groups.
  bool elided = false;                      ///< A line of dots follows a rank.
  bool has_header = false, redop_column = false, root_column = false;
  std::vector<NcclTiming> timings;
};

const NcclTiming& fastest_row(const NcclTable& table) {
  return *std::max_element(table.timings.begin(), table.timings.end(),
                           [](const NcclTiming& a, const NcclTiming& b) { return a.algbw < b.algbw; });
}

/// Whether busbw / algbw is that of this operation on the ranks listed (doc/PERFORMANCE.md).
bool bus_bandwidth_fits(const NcclTable& table, std::string_view op) {
  if (table.ranks.empty() || op == "hypercube") return true;
  const double others = 1 - 1 / static_cast<double>(table.ranks.size());
  const bool whole = op == "reduce" || op == "bcast" || op == "sendrecv";
  const double ratio = op == "allreduce" ? 2 * others : whole ? 1 : others;
  // Both bandwidths have two decimals, or five digits if they are large.
  const NcclTiming& row = fastest_row(table);
  return std::abs(row.busbw - ratio * row.algbw) < (std::max(row.algbw, row.busbw) < 1000 ? 0.016 : 0.16);
}

bool is_ellipsis(const LogLine& line) {
  return (line.has("...") || line.has("…")) &&
         std::ranges::none_of(line.text, [](unsigned char c) { return std::isalnum(c); });
}

/// People shorten a long list of ranks before they share a log. This says what gives that away, if anything does.
std::string doubt_about_ranks(const NcclTable& table, std::string_view op) {
  if (table.ranks.empty()) return "none";
  const std::size_t count = table.ranks.size();
  if (!bus_bandwidth_fits(table, op)) return fmt::format("{}, which does not fit its bus bandwidth", count);
  const bool gap = !table.listed.empty() && *table.listed.rbegin() >= std::ssize(table.listed);
  return gap || table.elided ? fmt::format("{}, and leaves some out", count) : "";
}

/// Older versions do not name the operation. Their columns and bandwidths narrow it down.
std::vector<std::string_view> ops_that_fit(const NcclTable& table) {
  const NcclTiming& row = fastest_row(table);
  const bool reduces = !row.redop.empty() && row.redop != "none";
  std::vector<std::string_view> ops;
  const auto consider = [&](std::string_view op, bool columns_fit) {
    if (columns_fit && bus_bandwidth_fits(table, op)) ops.push_back(op);
  };
  consider("allreduce", reduces && !row.rooted);
  consider("reduce-scatter", reduces && !row.rooted);
  consider("reduce", reduces && row.rooted);
  consider("bcast", !reduces && row.rooted);
  consider("gather", !reduces && row.rooted);
  consider("scatter", !reduces && row.rooted);
  consider("allgather", !reduces && !row.rooted && table.redop_column != row.redop.empty());
  consider("alltoall", !reduces && !row.rooted && table.redop_column);
  consider("sendrecv", !row.rooted && reduces == table.root_column);
  return ops;
}

class NcclTestsReader {
 public:
  explicit NcclTestsReader(const LogPlace& file) : file_(&file) {}

  void add(const LogLine& line) {
    if (line.has("NCCL") || line.has("nccl-library=")) note_library(line);
    if (line.has("Avg bus bandwidth")) {
      close_table(true);
    } else if (line.has("_perf") && !line.has("concluded")) {
      name_table(line);
    } else if (line.word(1) == "nThread" && table_.has_header) {
      close_table(false);
    } else if (line.word(1) == "Rank" && line.has(" on ")) {
      add_rank(line);
    } else if (line.word(1) == "size" && line.word(2) == "count") {
      table_.has_header = true;
      table_.redop_column = line.has("redop");
      table_.root_column = line.has("root");
    } else if (table_.has_header) {
      add_timing(line);
    } else if (!table_.ranks.empty() && is_ellipsis(line)) {
      table_.elided = true;
    }
  }

  std::vector<Json> finish() {
    if (table_.has_header || !table_.ranks.empty()) close_table(false);
    if (rows_.empty()) file_->fail("has no run in it: nccl-tests printed no timings");
    return std::move(rows_);
  }

 private:
  void note_library(const LogLine& line) {
    constexpr std::string_view kLibrary = "nccl-library=";
    if (line.has("NCCL version")) {
      const std::string_view version = line.word_after("version");
      version_ = version.substr(0, version.find_first_not_of("0123456789."));
    }
    for (const std::string_view word : line.words) {
      const auto code = word.starts_with(kLibrary) ? parse_count(word.substr(kLibrary.size())) : std::nullopt;
      if (code) version_ = fmt::format("{}.{}.{}", *code / 10000, *code / 100 % 100, *code % 100);
    }
    if (line.has("NCCL_ALGO set") && !file_->stated.has("algorithm")) {
      file_->warn("algorithm: NCCL_ALGO was set, but the rows say default; state it with --set algorithm=NAME");
    }
  }

  /// From "Collective test starting: all_reduce_perf", or from the command as a job script echoes it.
  void name_table(const LogLine& line) {
    for (const std::string_view word : line.words) {
      const std::string_view program = word.substr(word.rfind('/') + 1);
      if (!program.ends_with("_perf") && !program.ends_with("_perf_mpi")) continue;
      if (table_.has_header && !line.has("starting")) return;
      if (table_.has_header) close_table(false);
      const std::string_view op = collective_op_named(program);
      table_.op = op.empty() && program == "hypercube_perf" ? "hypercube" : op;
    }
  }

  void add_rank(const LogLine& line) {
    if (const auto rank = parse_count(line.word(2), 0)) table_.listed.insert(*rank);
    file_->limit(table_.listed.size(), kMostLogEvents, "ranks");
    if (line.word(3) == "Group" && line.word(4) != "0") {
      file_->warn("several groups ran side by side; the rows give the layout of the first, and not their contention");
      return;
    }
    table_.ranks.insert(line.word(2));
    table_.hosts.insert(line.word_after("on"));
    file_->limit(std::max(table_.ranks.size(), table_.hosts.size()), kMostLogEvents, "ranks");
  }

  /// The size is printed before the run and the times after it, so NCCL's own messages can split a row in two.
  void add_timing(const LogLine& line) {
    std::size_t at = 0;
    const auto bytes = parse_count(line.word(0), 0);
    if (bytes && parse_count(line.word(1), 0) && line.words.size() > 2 && !parse_number(line.word(2))) {
      pending_ = NcclTiming{.line = line.number, .bytes = *bytes};
      at = 3;
      if (table_.redop_column && !parse_number(line.word(at))) pending_->redop = line.word(at++);
      if (table_.root_column) pending_->rooted = !line.word(at++).starts_with('-');
    }
    const auto time_us = parse_positive(line.word(at));
    const auto algbw = parse_number(line.word(at + 1));
    const auto busbw = parse_number(line.word(at + 2));
    if (!pending_ || !time_us || !algbw || !busbw || line.words.size() < at + 4) return;
    pending_->time_us = *time_us;
    pending_->algbw = *algbw;
    pending_->busbw = *busbw;
    if (pending_->bytes > 0) table_.timings.push_back(*pending_);
    pending_.reset();
    file_->limit(rows_.size() + table_.timings.size(), kMostLogRows, "rows");
  }

  [[nodiscard]] std::string table_op() const {
    if (!table_.op.empty()) return std::string(table_.op);
    const std::vector<std::string_view> ops = ops_that_fit(table_);
    if (ops.size() == 1) return std::string(ops.front());
    if (const auto stated = file_->stated.find("op")) return stated->text();
    const std::string_view named = collective_op_named(std::filesystem::path(file_->path).filename().string());
    if (std::find(ops.begin(), ops.end(), named) == ops.end()) {
      file_->fail("op: the log does not say, and its columns do not settle it; state it with --set op=NAME");
    }
    file_->warn(fmt::format("op: taken as {} from the file's name", named));
    return std::string(named);
  }

  void drop_layout(const std::string& doubt) {
    if (!file_->stated.has("nodes") || !file_->stated.has("ranks")) {
      file_->warn(fmt::format("ranks: the log lists {}; state --set nodes=N --set ranks=N", doubt));
    }
    table_.ranks.clear();
    table_.hosts.clear();
  }

  void close_table(bool complete) {
    if (!complete) file_->warn("a test is truncated; the rows that it has were read");
    if (!table_.timings.empty()) {
      const std::string op = table_op();
      if (const std::string doubt = doubt_about_ranks(table_, op); !doubt.empty()) drop_layout(doubt);
      const CollectiveTest test{op, static_cast<Count>(table_.hosts.size()), static_cast<Count>(table_.ranks.size()),
                                "nccl", version_};
      for (const NcclTiming& each : table_.timings)
        rows_.push_back(test.row(*file_, each.line, each.bytes, each.time_us));
    }
    table_ = {};
    pending_.reset();
  }

  const LogPlace* file_;
  std::string version_;
  NcclTable table_;
  std::optional<NcclTiming> pending_;
  std::vector<Json> rows_;
};

std::vector<Json> read_nccl_tests(std::string_view text, const LogPlace& file) {
  NcclTestsReader reader(file);
  for (LogLines lines(text); const LogLine* line = lines.next();) reader.add(*line);
  return reader.finish();
}

}  // namespace

LogFormat nccl_tests_format() {
  return {"nccl-tests",
          [](std::string_view text) { return mentions(text, "# nThread") || mentions(text, "(elements)"); },
          read_nccl_tests};
}

}  // namespace epochcast::studies
