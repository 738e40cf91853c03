#include "studies/readers/nccl_ranks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "core/input/text.hpp"
#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

/// How many machines go by one host name. A GPU can serve only one rank, so there are as many as its most frequent one
/// is listed.
Count machines_named(std::span<const NcclRank> ranks, bool only_name, const LogPlace& file) {
  std::map<std::pair<std::string_view, std::string_view>, Count> listings;
  std::set<std::string_view> devices;
  Count most = 0;
  for (const NcclRank& each : ranks) {
    most = std::max(most, ++listings[{each.device, each.bus_id}]);
    devices.insert(each.device);
  }
  if (most == 1 || ranks.front().device.empty()) return 1;
  // Where each process sees one GPU, all are device 0. Older versions print too little of the bus id to tell those.
  const bool sure = devices.size() > 1 || mentions(ranks.front().bus_id, ":");
  if (!only_name && (!sure || listings.size() == 1)) return 1;
  if (!file.stated.has("nodes")) {
    file.warn(fmt::format("nodes: the same GPU of {} is listed {} times, {}", quoted(ranks.front().host), most,
                          sure ? fmt::format("so {} nodes are taken to share that name", most)
                               : "so several nodes may share that name; state --set nodes=N"));
  }
  return sure ? most : 1;
}

Count nodes_of_ranks(std::span<const NcclRank> ranks, const LogPlace& file) {
  std::map<std::string_view, std::vector<NcclRank>> hosts;
  for (const NcclRank& each : ranks) hosts[each.host].push_back(each);
  Count nodes = 0;
  for (const auto& [name, on_host] : hosts) nodes += machines_named(on_host, hosts.size() == 1, file);
  return nodes;
}

/// A list in which a rank comes twice. Without MPI each process that the launcher starts runs alone, from rank 0.
NcclLayout layout_of_separate_runs(std::span<const NcclRank> list, const LogPlace& file) {
  std::map<std::pair<std::string_view, std::string_view>, std::set<Count>> processes;
  for (const NcclRank& each : list) processes[{each.host, each.process}].insert(each.rank);
  const std::set<Count>& first = processes.begin()->second;
  const auto like_first = [&](const auto& process) { return process.second == first; };
  if (*first.rbegin() >= std::ssize(first) || !std::ranges::all_of(processes, like_first)) {
    file.warn("ranks: some are listed twice, so the output of several runs is mixed; put each in a file of its own");
    return {};
  }
  file.warn(
      fmt::format("holds {} separate runs, each on 1 node with {} ranks, and not one job; build the tests with "
                  "MPI=1 to time the network",
                  processes.size(), first.size()));
  return {.nodes = 1, .ranks = std::ssize(first), .runs = std::ssize(processes)};
}

}  // namespace

NcclLayout layout_of_ranks(std::span<const NcclRank> list, const LogPlace& file) {
  std::set<std::tuple<Count, std::string_view, std::string_view>> entries;
  std::set<Count> numbers;
  std::vector<NcclRank> ranks;
  for (const NcclRank& each : list) {
    if (entries.emplace(each.rank, each.host, each.process).second) ranks.push_back(each);
    numbers.insert(each.rank);
  }
  if (ranks.empty()) return {};
  if (numbers.size() < ranks.size()) return layout_of_separate_runs(ranks, file);
  // NCCL_TESTS_SPLIT numbers the groups by a formula, so the first need not be 0.
  const std::string_view group = ranks.front().group;
  if (std::erase_if(ranks, [&](const NcclRank& each) { return each.group != group; }) > 0)
    file.warn("several groups ran side by side; the rows give the layout of the first, and not their contention");
  return {.nodes = nodes_of_ranks(ranks, file),
          .ranks = std::ssize(ranks),
          .incomplete = *numbers.rbegin() >= std::ssize(numbers)};
}

}  // namespace epochcast::studies
