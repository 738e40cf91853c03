// The output of mdtest 1.9 to 4. Its `File read` phase opens, reads and closes each file, as a data loader does, and so
// gives the rate of file opens. Creating, removing and stat are other operations, which the storage model lacks.

#include "studies/readers/mdtest.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/input/text.hpp"
#include "studies/readers/benchmark_lines.hpp"
#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

constexpr std::string_view kMdtestBanner = " total task(s) on ";

/// The iterations on one number of tasks. A figure of zero is unknown.
struct MdtestTest {
  std::size_t line = 0;
  Count tasks = 0;
  double files = 0;  ///< As planned.
  bool one_shared_file = false, summarised = false, created_files = false;
  double reads_per_s = 0, read_seconds = 0;
};

struct MdtestRun {
  Count tasks = 0, nodes = 0;
  EchoedCommand command;
  std::string_view path;
  std::string_view node_map;  ///< A character for each task: '1' if it is on the node of task 0.
  bool failed = false, finished = false;
  std::vector<MdtestTest> tests;
};

/// The columns of the summary that is being read.
struct MdtestTable {
  bool is_open = false, of_times = false;
  std::size_t columns = 4, mean = 2;
};

/// Some versions put each rank's Max, Min and Mean before those of the iterations.
void read_mdtest_columns(const LogLine& line, MdtestTable& table) {
  table.columns = 0;
  for (const std::string_view word : line.words) {
    if (word == "Mean") table.mean = table.columns;
    if (word == "Max" || word == "Min" || word == "Mean" || word == "Std") ++table.columns;
  }
}

void read_mdtest_phase(const LogLine& line, const MdtestTable& table, MdtestTest& test) {
  const std::size_t first = line.word(2) == ":" ? 3 : 2;
  if (line.words.size() != first + table.columns) return;
  const double mean = parse_positive(line.word(first + table.mean)).value_or(0);
  if (line.word(1).starts_with("creation")) test.created_files = test.created_files || mean > 0;
  if (line.word(1).starts_with("read")) (table.of_times ? test.read_seconds : test.reads_per_s) = mean;
}

void read_mdtest_line(const LogLine& line, MdtestRun& run, MdtestTable& table) {
  const std::string_view first = line.word(0);
  const std::string_view after_colon = trim(line.text.substr(line.text.find(':') + 1));
  if (line.text.starts_with("Command line used") && run.command.empty()) {
    run.command = EchoedCommand(after_colon);
  } else if ((first == "Path" || first == "Path:") && run.tests.empty()) {
    run.path = after_colon;
  } else if (first == "Nodemap:") {
    run.node_map = line.word(1);
  } else if (line.word(1) == "tasks," && parse_count(first)) {  // "64 tasks, 64000 files"
    run.tests.push_back({.line = line.number,
                         .tasks = parse_count(first).value_or(1),
                         .files = parse_positive(line.word(2)).value_or(0),
                         .one_shared_file = line.word(3) == "file"});
    table = {};
  } else if (first.starts_with("SUMMARY") && line.has("iterations")) {
    if (run.tests.empty()) run.tests.push_back({.line = line.number, .tasks = run.tasks});
    run.tests.back().summarised = true;
    table = {.is_open = true, .of_times = line.has("time") || (!line.has("rate") && run.command.has('Z'))};
  } else if (first == "Operation" && line.has("Mean")) {
    read_mdtest_columns(line, table);
  } else if (first == "File" && table.is_open) {
    read_mdtest_phase(line, table, run.tests.back());
  } else if (line.has("ERROR: verifying the data") || line.has("nable to open file")) {
    run.failed = true;
  } else if (line.has(" finished at ")) {
    run.finished = true;
  }
}

/// With -f and -l, a test takes only the first tasks of the job.
Count mdtest_nodes(const MdtestRun& run, const MdtestTest& test, const LogPlace& file) {
  if (test.tasks >= run.tasks || run.nodes == 1) return run.nodes;
  Count on_first = processes_on_each(run.tasks, run.nodes);
  if (run.node_map.starts_with('1')) {
    // Tasks fill one node after another (1100) or go round them (1010), so the map's start tells all.
    constexpr std::size_t kMostTasksOnNode = 4096;
    const std::string_view start = run.node_map.substr(0, kMostTasksOnNode);
    if (start.starts_with("10")) return std::min(test.tasks, run.nodes);
    on_first = static_cast<Count>(std::min(start.find_first_not_of('1'), start.size()));
  } else if (test.tasks > 1) {
    file.warn("nodes: some tests use only part of the tasks, which are taken to fill one node after another");
  }
  return std::min((test.tasks + on_first - 1) / on_first, run.nodes);
}

void check_mdtest_rate(const MdtestRun& run, const MdtestTest& test, double rate, const LogPlace& file) {
  // An open and a close in under 20 us leave no time to ask a server.
  constexpr double kMostRemoteOpensPerSecond = 50'000;
  constexpr double kLargestSmallRead = 65'536;
  const double of_task = rate / static_cast<double>(test.tasks);
  if (of_task > kMostRemoteOpensPerSecond && test.created_files && (run.nodes == 1 || !run.command.has('N'))) {
    file.warn(
        fmt::format("line {}: each task opened {:.0f} files a second that its own node had created, so most "
                    "likely from its cache; run mdtest with -N 1 on several nodes",
                    test.line, of_task));
  }
  if (const double bytes = parse_binary_size(run.command.value("-e")).value_or(0); bytes > kLargestSmallRead) {
    file.warn(
        fmt::format("line {}: {:.0f} bytes were read of each file, so the bandwidth may have limited "
                    "files_per_s; run mdtest with a small -e",
                    test.line, bytes));
  }
  warn_if_in_memory(run.path, file);
}

/// Why a test gives no row, or nothing.
std::string_view mdtest_fault(const MdtestRun& run, const MdtestTest& test) {
  if (lower_case(run.command.value("-a")) == "dummy") return "mdtest's api is DUMMY, which opens no file";
  if (run.failed) return "mdtest could not open its files, or found wrong data in them";
  if (test.one_shared_file) return "all of mdtest's tasks opened one shared file (-S)";
  if (test.reads_per_s > 0) return "";
  if (test.read_seconds == 0) {
    if (!test.summarised || !run.finished) return "mdtest's output ends without a result for `File read`";
    return "mdtest ran no `File read`, which is the phase that opens files; run it with -E, or with no phase named";
  }
  if (test.files == 0 || run.command.has('W') || run.command.has('x')) {
    return "mdtest printed only times, and not how many files it read before the stonewall; run it with -P";
  }
  return "";
}

void add_mdtest_run(const MdtestRun& run, StorageRows& rows) {
  if (run.tasks > 0 && run.tests.empty()) rows.skip("mdtest's output ends before its first test");
  for (const MdtestTest& test : run.tests) {
    if (const std::string_view fault = mdtest_fault(run, test); !fault.empty()) {
      rows.skip(fmt::format("line {}: {}", test.line, fault));
      continue;
    }
    // The times are a phase's seconds, even where their heading says ms/op.
    const double rate = test.reads_per_s > 0 ? test.reads_per_s : test.files / test.read_seconds;
    const Count nodes = mdtest_nodes(run, test, rows.file());
    check_mdtest_rate(run, test, rate, rows.file());
    rows.add({.label = std::to_string(test.line),
              .access = "open",
              .nodes = nodes,
              .processes_per_node = processes_on_each(test.tasks, nodes),
              .rate = rate});
  }
}

std::vector<Json> read_mdtest(std::string_view text, const LogPlace& file) {
  StorageRows rows(file);
  add_mdtest_rows(text, rows);
  return rows.finish("mdtest's first line, which gives its tasks and nodes, is missing");
}

}  // namespace

bool is_mdtest(std::string_view text) { return mentions(text, kMdtestBanner); }

void add_mdtest_rows(std::string_view text, StorageRows& rows) {
  MdtestRun run;
  MdtestTable table;
  for (BenchmarkLines lines(text, {"SUMMARY"}); const LogLine* line = lines.next();) {
    if (is_mdtest(line->text)) {
      add_mdtest_run(run, rows);
      run = {.tasks = count_after(line->text, "launched with").value_or(0),
             .nodes = count_after(line->text, kMdtestBanner).value_or(0)};
      table = {};
      if (run.nodes == 0 || run.nodes > run.tasks) {
        rows.skip(fmt::format("line {}: mdtest's tasks and nodes cannot be read from it", line->number));
        run = {};
      }
    } else if (run.tasks > 0 && !run.finished) {
      read_mdtest_line(*line, run, table);
      rows.file().limit(run.tests.size(), kMostLogRows, "tests");
    }
  }
  add_mdtest_run(run, rows);
}

LogFormat mdtest_format() {
  const auto matches = [](std::string_view text) {
    return is_mdtest(text) || (mentions(text, "SUMMARY") && mentions(text, "Tree creation"));
  };
  return {.name = "mdtest", .matches = matches, .read = read_mdtest};
}

}  // namespace epochcast::studies
