// What NVIDIA/nccl-tests and ROCm/rccl-tests print, in every layout since 2019.

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "core/input/text.hpp"
#include "studies/readers/benchmark_lines.hpp"
#include "studies/readers/collective_rows.hpp"
#include "studies/readers/nccl_run.hpp"

namespace epochcast::studies {
namespace {

bool is_ellipsis(const LogLine& line) {
  return (line.has("...") || line.has("…")) &&
         std::ranges::none_of(line.text, [](unsigned char c) { return std::isalnum(c); });
}

/// One run as it is being read, or several that print at once.
struct NcclTable {
  NcclRun run;
  std::vector<NcclRank> ranks;
  std::size_t ranks_before_last_start = 0;
  std::string_view library_of_gpus;
  Count starts = 0, headers = 0, ends = 0;  ///< One of each for every run.
  bool several_programs = false;
  bool elided = false;                     ///< A line of dots follows a rank.
  std::vector<std::size_t> check_columns;  ///< Counted from the first time.
  bool counts_wrong = false;               ///< Otherwise those columns hold a rounding error.
  bool untimed = false;                    ///< Some size has no time.
};

class NcclTestsReader {
 public:
  explicit NcclTestsReader(const LogPlace& file) : file_(&file) {}

  void add(const LogLine& line, bool commented) {
    if (line.has("Collective test starting")) {
      const std::string_view path = line.word_after("starting:");
      if (mentions(path, "_perf") || mentions_collective(path)) next_program_ = path.substr(path.rfind('/') + 1);
    } else if (line.has("nThread ") && line.has(" nGpus ")) {
      start_run(line);
    } else if (line.word(0) == "Rank" && line.has(" on ")) {
      add_rank(line);
    } else if (line.word(0) == "size" && line.word(1) == "count") {
      add_header(line);
    } else if (line.has("Out of bounds values")) {
      table_.run.failed_check = table_.run.failed_check || line.has("FAILED");
    } else if (line.has("Avg bus bandwidth")) {
      if (++table_.ends >= table_.headers) close_table(true);
    } else if (line.has("Blocking Enabled")) {
      table_.run.blocking = true;
    } else if (line.has("Errors with asterisks")) {
      table_.run.settings.ccl.name = "rccl";
    } else if (table_.headers == 0 && !table_.ranks.empty() && is_ellipsis(line)) {
      table_.elided = true;
    } else if (table_.headers == 0 || !add_timing(line)) {
      reader_.add(line, commented);
    }
  }

  std::vector<Json> finish() {
    if (table_.headers > 0 || !table_.ranks.empty()) close_table(false);
    if (timings_ == 0) file_->fail("has no run in it: nccl-tests printed no timings");
    return std::move(rows_);
  }

 private:
  void take_settings() {
    RunSettings settings = reader_.start_run();
    const std::string_view commanded = mentions(settings.command.program, "_perf") ? settings.command.program : "";
    const std::string_view program = next_program_.empty() ? commanded : std::exchange(next_program_, "");
    const bool first = table_.starts == 0;
    if (!program.empty()) {
      table_.several_programs = table_.several_programs || (!first && program != table_.run.program);
      table_.run.program = program;
    }
    // Runs that start together share one command. A run after one that died has its own.
    if (first || !commanded.empty()) {
      table_.run.settings = std::move(settings);
    } else {
      table_.run.settings.overlay(settings);
    }
  }

  void start_run(const LogLine& line) {
    if (!table_.run.timings.empty() || pending_) close_table(false);
    take_settings();
    ++table_.starts;
    table_.ranks_before_last_start = table_.ranks.size();
    table_.run.gpus_per_thread = count_after(line.text, " nGpus ").value_or(0);
    table_.run.grouped_calls = count_after(line.text, "agg iters:").value_or(1);
  }

  void add_rank(const LogLine& line) {
    const auto rank = parse_count(line.word(1), 0);
    if (!rank) return;
    const std::size_t device = line.index("device");
    table_.ranks.push_back({.rank = *rank,
                            .group = line.word_after("Group"),
                            .process = line.word_after("Pid"),
                            .host = line.word_after("on"),
                            .device = line.word(device + 1),
                            .bus_id = line.word(device + 2)});
    file_->limit(table_.ranks.size(), kMostLogEvents, "ranks");
    if (table_.library_of_gpus.empty())
      table_.library_of_gpus = library_of_device(line.text.substr(line.text.find(']') + 1));
  }

  void add_header(const LogLine& line) {
    if (table_.headers >= std::max<Count>(table_.starts, 1) && !table_.run.timings.empty()) {
      // Tables that were pasted below one list of ranks.
      const NcclLayout layout = close_table(false);
      table_.run.layout = layout;
    }
    if (table_.starts == 0 && table_.headers == 0) take_settings();
    ++table_.headers;
    table_.run.redop_column = line.has("redop");
    table_.run.root_column = line.has("root");
    table_.run.cpu_time = line.has("cputime");
    table_.counts_wrong = line.has("wrong");
    table_.check_columns.clear();
    const std::size_t time = line.index(table_.run.cpu_time ? "cputime" : "time");
    for (std::size_t at = time; at < line.words.size(); ++at) {
      if (line.word(at).ends_with("wrong") || line.word(at) == "error") table_.check_columns.push_back(at - time);
    }
  }

  /// The size is printed before the run and the times after it, so NCCL's own messages can split a row in two.
  /// Returns whether the line had the times.
  bool add_timing(const LogLine& line) {
    std::size_t at = 0;
    const auto bytes = parse_count(line.word(0), 0);
    const auto elements = bytes ? parse_count(line.word(1), 0) : std::nullopt;
    if (bytes && elements && line.words.size() > 2 && !parse_number(line.word(2))) {
      table_.untimed = table_.untimed || (pending_ && pending_->bytes > 0);
      pending_ = {.line = line.number, .bytes = *bytes, .elements = *elements, .type = std::string(line.word(2))};
      at = 3;
      if (table_.run.redop_column && !parse_number(line.word(at))) pending_->redop = line.word(at++);
      if (table_.run.root_column) pending_->rooted = !line.word(at++).starts_with('-');
    }
    const auto time_us = parse_positive(line.word(at));
    const auto algbw = parse_bandwidth(line.word(at + 1));
    const auto busbw = parse_bandwidth(line.word(at + 2));
    if (!pending_ || !time_us || !algbw || !busbw || line.words.size() < at + 4) return false;
    pending_->time_us = *time_us;
    pending_->algbw = *algbw;
    pending_->busbw = *busbw;
    // rccl-tests has marked a rounding error that is too large with an asterisk.
    pending_->wrong = std::ranges::any_of(table_.check_columns, [&](std::size_t column) {
      const std::string_view cell = line.word(at + column);
      return cell.ends_with('*') || (table_.counts_wrong && parse_number(cell).value_or(0) > 0);
    });
    if (table_.run.timings.empty()) reader_.add_reported(table_.run.settings);
    if (pending_->bytes > 0) {
      table_.run.timings.push_back(*std::move(pending_));
      file_->limit(++timings_, kMostLogRows, "rows");
    }
    pending_.reset();
    return true;
  }

  static std::optional<double> parse_bandwidth(std::string_view word) {
    return parse_number(word) == 0 ? 0 : parse_positive(word);
  }

  /// A run that shows neither its library nor its version has those of the one before.
  void settle_library() {
    LoggedLibrary& library = table_.run.settings.ccl;
    if (!table_.library_of_gpus.empty()) library.name = table_.library_of_gpus;
    if (library.name.empty() && (library.version.empty() || library.version == last_library_.version))
      library.name = last_library_.name;
    const bool same = (library.name == "rccl") == (last_library_.name == "rccl");
    if (library.version.empty() && same) library.version = last_library_.version;
    last_library_ = library;
  }

  NcclLayout close_table(bool complete) {
    const bool died_early = table_.starts > std::max<Count>(table_.headers, 1);
    if (!complete || died_early) file_->warn("a test is truncated; the rows that it has were read");
    if (table_.untimed || (complete && pending_ && pending_->bytes > 0))
      file_->warn("some sizes have no time that can be read (skipped)");
    if (complete) reader_.add_reported(table_.run.settings);
    settle_library();
    NcclLayout layout = table_.run.layout;
    if (table_.several_programs && table_.headers > 1 && !table_.run.timings.empty()) {
      file_->warn("the output of different tests is mixed; put each in a file of its own (skipped)");
    } else if (!table_.run.timings.empty()) {
      const std::size_t first = table_.headers == 1 ? table_.ranks_before_last_start : 0;
      if (first < table_.ranks.size()) layout = layout_of_ranks(std::span(table_.ranks).subspan(first), *file_);
      layout.incomplete = layout.incomplete || table_.elided;
      table_.run.layout = layout;
      add_nccl_rows(rows_, std::move(table_.run), *file_);
    }
    table_ = {};
    pending_.reset();
    return layout;
  }

  const LogPlace* file_;
  SettingsReader reader_;
  LoggedLibrary last_library_;
  std::string_view next_program_;
  NcclTable table_;
  std::optional<NcclTiming> pending_;
  std::size_t timings_ = 0;
  std::vector<Json> rows_;
};

std::vector<Json> read_nccl_tests(std::string_view text, const LogPlace& file) {
  NcclTestsReader reader(file);
  BenchmarkLines lines(text, {"nThread ", "Collective test starting", "(B)  "});
  while (const LogLine* line = lines.next()) reader.add(*line, lines.commented());
  warn_of_other_benchmarks(text, "nccl-tests", file);
  return reader.finish();
}

bool is_nccl_tests_log(std::string_view text) { return mentions(text, "# nThread") || mentions(text, "(elements)"); }

}  // namespace

LogFormat nccl_tests_format() { return {"nccl-tests", is_nccl_tests_log, read_nccl_tests}; }

}  // namespace epochcast::studies
