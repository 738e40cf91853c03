#include "studies/readers/collective_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <cctype>
#include <filesystem>

#include "core/input/text.hpp"
#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

constexpr Count kMostLoggedRanks = 1'000'000'000;

std::string log_file_name(const LogPlace& file) { return std::filesystem::path(file.path).filename().string(); }

/// The number after `prefix` in one of the file name's words, or 0.
Count count_in_file_name(const LogPlace& file, std::string_view prefix) {
  std::vector<std::string> words;
  boost::split(words, lower_case(log_file_name(file)), boost::is_any_of("_-. "));
  for (const std::string& word : words) {
    if (!word.starts_with(prefix)) continue;
    if (const auto count = parse_count(word.substr(prefix.size())); count && *count <= kMostLoggedRanks) return *count;
  }
  return 0;
}

}  // namespace

Json CollectiveTest::row(const LogPlace& file, std::size_t line, Count bytes, double time_us) const {
  Json row = Json::object();
  row["id"] = fmt::format("{}:{}", log_file_name(file), line);
  if (!library.empty()) row["library"] = library;
  if (!library_version.empty()) row["library_version"] = library_version;
  row["op"] = op;
  row["algorithm"] = "default";
  if (nodes > 0) row["nodes"] = nodes;
  if (ranks > 0) row["ranks"] = ranks;
  row["bytes"] = bytes;
  row["time_us"] = time_us;
  row["raw"] = file.path;
  return row;
}

std::string_view collective_op_named(std::string_view name) {
  // A name that holds another comes before it.
  constexpr auto kNames = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"allreduce", "allreduce"},
      {"reducescatter", "reduce-scatter"},
      {"allgather", "allgather"},
      {"alltoall", "alltoall"},
      {"broadcast", "bcast"},
      {"bcast", "bcast"},
      {"reduce", "reduce"},
      {"sendrecv", "sendrecv"},
      {"pingpong", "pingpong"},
      {"gather", "gather"},
      {"scatter", "scatter"},
  });
  std::string letters = lower_case(name);
  std::erase_if(letters, [](unsigned char c) { return std::isalpha(c) == 0; });
  const auto* found =
      std::find_if(kNames.begin(), kNames.end(), [&](const auto& each) { return mentions(letters, each.first); });
  return found == kNames.end() ? "" : found->second;
}

CollectiveTest mpi_test(std::string_view op, Count logged_ranks, const LogPlace& file) {
  CollectiveTest test{.op = op, .ranks = logged_ranks};
  test.nodes = file.stated.count_or("nodes", 0, 1, kMostLoggedRanks);
  if (test.nodes == 0) {
    test.nodes = count_in_file_name(file, "n");
    file.warn(test.nodes > 0 ? fmt::format("nodes: taken as {} from the file's name", test.nodes)
                             : "nodes: the log does not say; state it with --set nodes=N or in a run.json");
  }
  if (test.ranks == 0) test.ranks = file.stated.count_or("ranks", 0);
  if (test.ranks == 0) {
    test.ranks = test.nodes * count_in_file_name(file, "ppn");
    if (test.ranks == 0) file.fail("ranks: the log does not say; state it with --set ranks=N or in a run.json");
    file.warn(fmt::format("ranks: taken as {} from the file's name", test.ranks));
  }
  return test;
}

void add_mpi_row(std::vector<Json>& rows, const CollectiveTest& test, const LogPlace& file, std::size_t line,
                 Count size, double time_us) {
  // Libraries return at once from an empty collective, so it tells nothing of the network.
  if (size == 0 && test.op != "pingpong") return;
  const bool per_peer = test.op.ends_with("gather") || test.op == "alltoall" || test.op == "scatter";
  const Count peers = per_peer ? test.ranks : 1;
  if (size > kLargestCount / peers) file.fail(fmt::format("line {}: the size is out of range", line));
  rows.push_back(test.row(file, line, size * peers, time_us));
  file.limit(rows.size(), kMostLogRows, "rows");
}

}  // namespace epochcast::studies
