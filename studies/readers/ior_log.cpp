#include "studies/readers/ior_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <cmath>

#include "core/input/text.hpp"

namespace epochcast::studies {
namespace {

constexpr double kIorKibibyte = 1024;
constexpr double kIorMebibyte = kIorKibibyte * kIorKibibyte;

Count nodes_filled_by(Count tasks, Count per_node) { return (tasks + per_node - 1) / per_node; }

}  // namespace

bool ior_found_wrong_data(std::string_view text) {
  return mentions(text, "Incorrect data on ") || mentions(text, "incorrect data on ") ||
         mentions(text, "FAILED comparison of buffer");
}

double IorLog::Repetitions::mean_bytes_per_s() const { return boost::math::statistics::mean(mib_per_s) * kIorMebibyte; }

void IorLog::set(std::string_view key, std::string_view value) {
  if (key == "Command line" || key == "Command line used") {
    command_ = EchoedCommand(value);
  } else if (key == "Began" || key == "Run began") {
    began_with_another_ = value == began_;
    began_ = value;
  } else if (key == "api") {
    if (test_.has_results()) end_test();
    test_.api = lower_case(value.substr(0, value.find(' ')));
    // A list of parameters may come before the options. Old versions print it before they count the nodes.
    test_.nodes = 0;
  } else if (!test_.has_results()) {
    set_option(key, value);
  }
}

void IorLog::set_option(std::string_view key, std::string_view value) {
  const Count count = parse_count(value.substr(0, value.find(' '))).value_or(0);
  if (key == "clients") {  // "16 (8 per node)", until 3.1.
    test_.tasks = count;
    test_.on_first_node = count_after(value, "(").value_or(0);
  } else if (key == "tasks") {
    test_.tasks = count;
  } else if (key == "clients per node") {
    test_.on_first_node = count;
  } else if (key == "nodes") {
    test_.nodes = count;
  } else if (key == "repetitions") {
    test_.repetitions = count;
  } else if (key == "xfersize") {
    test_.transfer_bytes = parse_binary_size(value).value_or(0);
  } else if (key == "aggregate filesize") {
    test_.planned_bytes = parse_binary_size(value).value_or(0);
  } else if (key == "test filename") {
    test_.path = value;
  } else if (key == "dryRun") {
    test_.dry = count > 0;
  } else if (key == "stonewallingTime" || key == "Using stonewalling") {
    test_.stonewalled = count > 0;
  } else if (key == "ordering inter file") {
    test_.reads_own_data = value == "no tasks offsets";
  }
}

void IorLog::note_warning(const LogLine& line) {
  if (ior_found_wrong_data(line.text)) test_.wrong_data = true;
  if (line.has("Using actual aggregate bytes moved"))
    test_.moved_bytes = parse_number(line.word_after("=")).value_or(0);
}

void IorLog::add(const IorResult& result) {
  check_bandwidth(result);
  test_.moved_bytes = 0;
  Repetitions& repetitions = test_.directions.at(result.is_read ? 1 : 0);
  repetitions.mib_per_s.push_back(result.mib_per_s);
  if (repetitions.count() > 1) return;
  repetitions.line = result.line;
  // The table rounds to 0.01 KiB. The options give an odd size under 1 MiB to the byte.
  const double in_table = result.transfer_kib * kIorKibibyte;
  const bool same = std::abs(test_.transfer_bytes - in_table) < 0.01 * kIorKibibyte;
  repetitions.transfer_bytes = test_.transfer_bytes > 0 && (same || in_table == 0) ? test_.transfer_bytes : in_table;
}

void IorLog::check_bandwidth(const IorResult& result) const {
  // Above the rounding of the printed sizes and times, and below the 4.9% between MiB and MB.
  constexpr double kTolerance = 0.03;
  constexpr double kShortestSeconds = 0.01;
  const double bytes = test_.moved_bytes > 0 ? test_.moved_bytes : test_.planned_bytes;
  if (bytes == 0 || result.seconds < kShortestSeconds) return;
  const double mib_per_s = bytes / result.seconds / kIorMebibyte;
  if (std::abs(mib_per_s / result.mib_per_s - 1) <= kTolerance) return;
  const bool timed = test_.stonewalled || command_.spells("stonewalling") || command_.spells("mintimeduration");
  if (timed && test_.moved_bytes == 0) return;
  rows_->file().warn(
      fmt::format("line {}: the bandwidth is {:.6g} MiB/s, but the test's bytes over its time give {:.6g} MiB/s; the "
                  "first is used, so check that the log is of one run and was not edited",
                  result.line, result.mib_per_s, mib_per_s));
}

/// The signs are taken together, as each alone is common: the nodes read what they have just written, through the page
/// cache, far faster than they wrote it and at a rate that memory gives.
void IorLog::check_page_cache(Count nodes) const {
  constexpr double kLeastRatio = 3;
  constexpr double kLeastNodeBytesPerSecond = 2e9;
  if (!has(false) || !has(true) || nodes == 0 || !(test_.reads_own_data || nodes == 1)) return;
  const bool direct = command_.has('B') || command_.spells("odirect") || command_.spells("o_direct");
  if (direct || (test_.api != "posix" && test_.api != "mpiio")) return;
  const double read = test_.of(true).mean_bytes_per_s();
  const double ratio = read / test_.of(false).mean_bytes_per_s();
  if (ratio < kLeastRatio || read < kLeastNodeBytesPerSecond * static_cast<double>(nodes)) return;
  rows_->file().warn(
      fmt::format("line {}: each node read back its own data, {:.1f} times as fast as it wrote it, so most likely from "
                  "its page cache; run IOR with -C on several nodes, or with --posix.odirect",
                  test_.of(true).line, ratio));
}

/// Zero if neither the log nor the user says.
Count IorLog::nodes_used(std::size_t line) const {
  const LogPlace& file = rows_->file();
  const Count tasks = test_.tasks, first = test_.on_first_node;
  if (tasks == 0 || (first == 0 && test_.nodes == 0 && !test_.nodes_unlogged)) {
    file.fail(fmt::format("line {}: clients: the options above the results do not give them", line));
  }
  if (first == 0) {
    if (test_.nodes > 0) return test_.nodes;
    if (file.stated.has("nodes")) return file.stated.at("nodes").count();
    if (const auto each = file.stated.find("processes_per_node")) return nodes_filled_by(tasks, each->count());
    if (tasks == 1) return 1;
    file.warn("nodes: IOR's CSV does not give them; state them with --set nodes=N");
    return 0;
  }
  // With -N only the first tasks take part, while `nodes` and `clients per node` still describe the whole job.
  const bool part_of_job = tasks < first + test_.nodes - 1 || (command_.has('N') && tasks % first == 0);
  const Count nodes = test_.nodes == 0 || part_of_job ? nodes_filled_by(tasks, first) : test_.nodes;
  if (test_.nodes > 0 && nodes != test_.nodes) {
    file.warn(
        fmt::format("line {}: nodes: the log says {}, but {} tasks at {} to a node fill {}, which is used; state "
                    "`nodes` and `processes_per_node` if they were placed otherwise",
                    line, test_.nodes, tasks, first, nodes));
  } else if (nodes > 1 && (tasks % nodes != 0 || tasks / nodes != first)) {
    file.warn(
        fmt::format("line {}: {} tasks lie unevenly on {} nodes, with {} on the first; processes_per_node is "
                    "their mean, {}",
                    line, tasks, nodes, first, processes_on_each(tasks, nodes)));
  }
  return nodes;
}

void IorLog::end_test() {
  if (test_.has_results()) {
    const std::size_t line = test_.of(!has(false)).line;
    if (test_.dry || command_.spells("--dryrun")) {
      rows_->skip(fmt::format("line {}: the test is a dry run (dryRun), which reads and writes nothing", line));
    } else if (test_.api == "dummy") {
      rows_->skip(fmt::format("line {}: the test's api is DUMMY, which reads and writes nothing", line));
    } else if (test_.wrong_data) {
      rows_->skip(fmt::format("line {}: the test's check found incorrect data", line));
    } else {
      constexpr Count kUsualPendingAio = 128;
      const Count nodes = nodes_used(line);
      const Count depth =
          test_.api == "aio" ? parse_count(command_.value("--aio.max-pending")).value_or(kUsualPendingAio) : 0;
      for (const bool read : {false, true}) {
        if (!has(read)) continue;
        rows_->add({.label = std::to_string(test_.of(read).line),
                    .access = read ? "read" : "write",
                    .nodes = nodes,
                    .processes_per_node = nodes > 0 ? processes_on_each(test_.tasks, nodes) : 0,
                    .queue_depth = depth,
                    .transfer_bytes = test_.of(read).transfer_bytes,
                    .rate = test_.of(read).mean_bytes_per_s()});
      }
      check_page_cache(nodes);
      warn_if_in_memory(test_.path, rows_->file());
      if (began_with_another_ && test_.tasks == 1) {
        rows_->file().warn(
            "several runs of 1 task began in the same second, as when the launcher is of another MPI than IOR's; a row "
            "is then one task's share, and not what it gets alone");
      }
    }
  }
  test_ = {};
}

/// IO500 calls IOR as a library, which prints no summary. So only a result that should be there shows a cut.
bool IorLog::lacks_results() const {
  if (test_.summarised || test_.tasks == 0) return false;
  if (test_.cut || !test_.has_results() || command_.has('f')) return true;
  const bool chosen =
      command_.empty() || command_.has('w') || command_.has('r') || command_.has('W') || command_.has('R');
  const auto lacks = [&](bool read) {
    const bool expected = has(read) || !chosen || command_.has(read ? 'r' : 'w');
    return expected && test_.of(read).count() < test_.repetitions;
  };
  return lacks(false) || lacks(true);
}

void IorLog::end_run() {
  if (lacks_results()) rows_->file().warn("is truncated; the rows that it has were read");
  end_test();
  command_ = {};
}

}  // namespace epochcast::studies
