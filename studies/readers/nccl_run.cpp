#include "studies/readers/nccl_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "core/input/text.hpp"
#include "studies/readers/collective_rows.hpp"
#include "studies/readers/forced_choice.hpp"

namespace epochcast::studies {
namespace {

constexpr Count kMostNcclRanks = 1'000'000'000;

/// The row whose bandwidths have the most digits.
const NcclTiming& fastest_row(const NcclRun& run) {
  return *std::ranges::max_element(run.timings, {}, &NcclTiming::algbw);
}

/// How far a bandwidth may lie from a multiple of the other. Both have two decimals, or one if they are large.
double bandwidth_rounding(const NcclTiming& row) { return std::max(row.algbw, row.busbw) < 1000 ? 0.016 : 0.16; }

double algbw_of_time(const NcclTiming& row) { return static_cast<double>(row.bytes) / row.time_us / 1e3; }

/// busbw / algbw, as doc/PERFORMANCE.md of nccl-tests defines it.
double nccl_bus_factor(std::string_view op, Count ranks) {
  const double others = 1 - 1 / static_cast<double>(ranks);
  return op == "allreduce" ? 2 * others : has_part_for_each_rank(op) ? others : 1;
}

/// The ranks, where the size is that many times the elements of one part. Otherwise 0.
Count ranks_by_parts(const NcclTiming& row) {
  const std::string_view type = row.type;
  const Count width = type.ends_with("64") || type == "double"  ? 8
                      : type.ends_with("32") || type == "float" ? 4
                      : type.ends_with("16") || type == "half"  ? 2
                      : mentions(type, "8")                     ? 1
                                                                : 0;
  const Count part = width * row.elements;
  return part > 0 && row.bytes > part && row.bytes % part == 0 ? row.bytes / part : 0;
}

/// The ranks that the figures alone show, or 0 if they leave more than one count.
Count ranks_by_figures(const NcclRun& run, std::string_view op) {
  const NcclTiming& row = fastest_row(run);
  if (const Count parts = ranks_by_parts(row); parts > 0 && has_part_for_each_rank(op)) return parts;
  if (row.algbw <= 0) return 0;
  const double one_share = 1 - row.busbw / row.algbw / (op == "allreduce" ? 2 : 1);
  if (one_share < 1e-6 || one_share > 0.6) return 0;
  const Count ranks = std::llround(1 / one_share);
  const auto fits = [&](Count count) { return bus_bandwidth_fits(run, op, count); };
  return fits(ranks) && !fits(ranks - 1) && !fits(ranks + 1) ? ranks : 0;
}

/// Early versions left a rank's own part out of the algbw of all-gather and reduce-scatter, which so equalled busbw.
void restore_own_part(NcclRun& run) {
  const NcclTiming& row = fastest_row(run);
  const Count ranks = ranks_by_parts(row);
  if (ranks == 0 || run.root_column || row.algbw != row.busbw) return;
  const double others = nccl_bus_factor("allgather", ranks);
  const double whole = algbw_of_time(row);
  if (std::abs(row.algbw - others * whole) >= std::abs(row.algbw - whole)) return;
  for (NcclTiming& each : run.timings) each.algbw /= others;
}

/// Older versions do not name the operation. Their columns and bandwidths narrow it down.
std::vector<std::string_view> ops_that_fit(const NcclRun& run) {
  const NcclTiming& row = fastest_row(run);
  const bool reduces = !row.redop.empty() && row.redop != "none";
  const bool parts = ranks_by_parts(row) > 0;
  const double excess = (row.busbw - row.algbw) / bandwidth_rounding(row);
  std::vector<std::string_view> on_listed_ranks;
  std::vector<std::string_view> on_any_ranks;
  const auto consider = [&](std::string_view op, bool columns_fit) {
    if (!columns_fit || (parts && excess < 1 && !has_part_for_each_rank(op))) return;
    if (run.layout.ranks > 0 && bus_bandwidth_fits(run, op, run.layout.ranks)) on_listed_ranks.push_back(op);
    if ((excess < 1 || op == "allreduce") && (excess > -1 || has_part_for_each_rank(op))) on_any_ranks.push_back(op);
  };
  consider("allreduce", reduces && !row.rooted);
  consider("reduce-scatter", reduces && !row.rooted);
  consider("reduce", reduces && row.rooted);
  consider("bcast", !reduces && row.rooted);
  consider("gather", !reduces && row.rooted);
  consider("scatter", !reduces && row.rooted);
  consider("allgather", !reduces && !row.rooted && run.redop_column != row.redop.empty());
  consider("alltoall", !reduces && !row.rooted && run.redop_column);
  consider("sendrecv", !row.rooted && reduces == run.root_column);
  return on_listed_ranks.empty() ? on_any_ranks : on_listed_ranks;
}

std::string name_of_log(const LogPlace& file) { return std::filesystem::path(file.path).filename().string(); }

std::string op_of_run(const NcclRun& run, const LogPlace& file) {
  if (!run.program.empty()) return std::string(op_of_nccl_test(run.program));
  const std::vector<std::string_view> ops = ops_that_fit(run);
  if (ops.size() == 1) return std::string(ops.front());
  if (const auto stated = file.stated.find("op")) {
    const std::string_view op = collective_op_named(stated->text());
    return op.empty() ? stated->text() : std::string(op);
  }
  const std::string_view named = collective_op_within(name_of_log(file));
  if (std::ranges::find(ops, named) == ops.end())
    file.fail("op: the log does not say, and its columns do not settle it; state it with --set op=NAME");
  file.warn(fmt::format("op: taken as {} from the file's name", named));
  return std::string(named);
}

/// Why no figure of the run is the time of one call of the library, if none is.
std::string reason_to_skip(const NcclRun& run, const LogPlace& file) {
  const std::vector<std::string_view>& arguments = run.settings.command.arguments;
  if (!run.program.empty() && op_of_nccl_test(run.program).empty())
    return fmt::format("the test {} is not one that we read", quoted(run.program));
  if (run.program.empty() && !file.stated.has("op") && mentions(lower_case(name_of_log(file)), "alltoallv"))
    return "the file's name says alltoallv, whose uneven traffic we do not read";
  if (run.grouped_calls > 1) {
    return fmt::format("a test ran its calls in groups of {} (-m), which share their latency; run it with -m 1",
                       run.grouped_calls);
  }
  if (run.failed_check && std::ranges::none_of(run.timings, &NcclTiming::wrong))
    return "a test failed its check of the results (Out of bounds values), so its times are not of right results";
  if (run.layout.runs > 1 && run.layout.ranks == 1) return "a test ran on one GPU, and so sent nothing";
  if (parse_count(option_value(arguments, {"-D", "--device_implementation"})))
    return "a test timed kernels of its own (-D), and not the library's";
  if (const std::string_view memory = option_value(arguments, {"-Y", "--memory_type"});
      memory == "host" || memory == "managed") {
    return fmt::format("a test had its buffers in {} memory (-Y)", memory);
  }
  return "";
}

void warn_of_timing_options(const NcclRun& run, const LogPlace& file) {
  if (run.blocking) file.warn("a test waited for each call (-z), so its times include that wait and any barrier");
  const std::string_view average = option_value(run.settings.command.arguments, {"-a", "--average"});
  if (average == "0" || average == "2") {
    file.warn(fmt::format("a test gives the times of {} (-a {}), which may be short of the whole call's",
                          average == "0" ? "rank 0" : "its fastest rank", average));
  }
}

/// With -C the printed time is that of starting a call. algbw still follows from the whole call.
void take_times_from_algbw(NcclRun& run, const LogPlace& file) {
  constexpr double kLeastAlgbw = 0.5;  // Its two decimals then give 1%.
  const std::size_t coarse = std::erase_if(run.timings, [](const NcclTiming& row) { return row.algbw < kLeastAlgbw; });
  for (NcclTiming& row : run.timings) row.time_us = static_cast<double>(row.bytes) / row.algbw / 1e3;
  file.warn(fmt::format("cputime (-C 1) is only the time to start a call, so the times are taken from algbw{}",
                        coarse > 0 ? "; sizes under 0.5 GB/s have too few digits for that (skipped)" : ""));
}

void check_times(NcclRun& run, const LogPlace& file) {
  // A time of 10 s or more has only two digits.
  const auto disagrees = [](const NcclTiming& row) {
    return std::abs(row.algbw - algbw_of_time(row)) > 0.011 + (row.time_us < 1e7 ? 0.02 : 0.06) * row.algbw;
  };
  const auto first = std::ranges::find_if(run.timings, disagrees);
  if (first == run.timings.end()) return;
  // Runs that print at once can put the size of one before the time of another.
  const bool mixed = run.layout.runs > 1;
  file.warn(fmt::format(
      "{} B in {} us is {:.2f} GB/s, but algbw is {}; {}", first->bytes, first->time_us, algbw_of_time(*first),
      first->algbw, mixed ? "such rows were skipped" : "the times were read, so check that they are of whole calls"));
  if (mixed) std::erase_if(run.timings, disagrees);
}

/// People shorten a long list of ranks before they share a log. This says what gives that away, if anything does.
std::string doubt_about_ranks(const NcclRun& run, std::string_view op) {
  const Count ranks = run.layout.ranks;
  if (ranks == 0) return "none";
  if (!bus_bandwidth_fits(run, op, ranks)) return fmt::format("{}, which does not fit its bus bandwidth", ranks);
  const Count parts = has_part_for_each_rank(op) ? ranks_by_parts(fastest_row(run)) : 0;
  if (parts > 0 && parts != ranks) return fmt::format("{}, but its sizes have parts for {}", ranks, parts);
  return run.layout.incomplete ? fmt::format("{}, and leaves some out", ranks) : "";
}

void check_stated_ranks(const NcclRun& run, std::string_view op, const LogPlace& file) {
  const Count stated = file.stated.count_or("ranks", 0, 1, kMostNcclRanks);
  const NcclTiming& row = fastest_row(run);
  if (stated == 0 || op == "hypercube") return;
  const double expected = nccl_bus_factor(op, stated) * row.algbw;
  if (std::abs(row.busbw - expected) < bandwidth_rounding(row) + 0.002 * expected) return;
  file.warn(fmt::format("ranks: the stated {} do not fit the log's bus bandwidth, which would be {:.2f} and not {}",
                        stated, expected, row.busbw));
}

void set_layout(CollectiveTest& test, const NcclRun& run, const LogPlace& file) {
  const std::string doubt = doubt_about_ranks(run, test.op);
  if (doubt.empty()) {
    test.nodes = run.layout.nodes;
    test.ranks = run.layout.ranks;
  } else if (run.layout.ranks == 0) {
    test.ranks = ranks_by_figures(run, test.op);
  }
  if (test.ranks == 0) check_stated_ranks(run, test.op, file);
  if (test.ranks == 0 && !(file.stated.has("nodes") && file.stated.has("ranks"))) {
    file.warn(fmt::format("ranks: the log lists {}; state --set nodes=N --set ranks=N", doubt));
  } else if (test.nodes == 0 && !file.stated.has("nodes")) {
    file.warn("nodes: the log does not say; state it with --set nodes=N or in a run.json");
  }
  // A row without this column has one thread for all GPUs on one node, and one for each on several.
  const Count nodes = file.stated.count_or("nodes", test.nodes);
  const Count ranks = file.stated.count_or("ranks", test.ranks);
  if (nodes > 0 && run.gpus_per_thread <= ranks / nodes && run.gpus_per_thread != (nodes == 1 ? ranks : 1))
    test.devices_per_thread = run.gpus_per_thread;
}

}  // namespace

bool bus_bandwidth_fits(const NcclRun& run, std::string_view op, Count ranks) {
  const NcclTiming& row = fastest_row(run);
  return op == "hypercube" || std::abs(row.busbw - nccl_bus_factor(op, ranks) * row.algbw) < bandwidth_rounding(row);
}

std::string_view op_of_nccl_test(std::string_view program) {
  return collective_op_named(program.substr(0, program.rfind("_perf")));
}

void add_nccl_rows(std::vector<Json>& rows, NcclRun run, const LogPlace& file) {
  if (const std::string reason = reason_to_skip(run, file); !reason.empty()) return file.warn(reason + " (skipped)");
  restore_own_part(run);
  const LoggedLibrary& library = run.settings.ccl;
  CollectiveTest test{.op = op_of_run(run, file),
                      .library = library.name.empty() ? "nccl" : library.name,
                      .library_version = library.version};
  // With no sign of either library, the log may be RCCL's.
  if (!library.name.empty() || lower_case(file.stated.text_or("library", "")) != "rccl")
    check_stated_library(test.library, file);
  set_layout(test, run, file);
  apply_nccl_choice(test, run.settings, file);
  warn_of_timing_options(run, file);
  if (const auto wrong = std::ranges::find_if(run.timings, &NcclTiming::wrong); wrong != run.timings.end()) {
    file.warn(fmt::format("{}: sizes with wrong results (#wrong), such as {} B, failed their check (skipped)", test.op,
                          wrong->bytes));
    std::erase_if(run.timings, [](const NcclTiming& row) { return row.wrong; });
  }
  if (run.cpu_time) {
    take_times_from_algbw(run, file);
  } else if (test.op != "hypercube") {
    check_times(run, file);
  }
  for (const NcclTiming& each : run.timings) rows.push_back(test.row(file, each.line, each.bytes, each.time_us));
}

}  // namespace epochcast::studies
