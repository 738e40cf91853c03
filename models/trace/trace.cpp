#include "models/trace/trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/input/text.hpp"

namespace epochcast::models {

std::string describe(const TraceNode& node, const RankClass& owner, Count rank) {
  const std::string own = fmt::format("node {} {} of rank {}", node.id, quoted(node.name), owner.named_after);
  return rank == owner.named_after ? own : fmt::format("rank {}'s copy of {}", rank, own);
}

std::optional<std::string> why_not_data_parallel(const Trace& trace) {
  for (const RankClass& each : trace.classes) {
    for (const TraceNode& node : each.nodes) {
      const Count group = node.is_collective() ? std::ssize(trace.families[node.family].front()) : trace.ranks;
      if (!node.is_message() && group == trace.ranks) continue;
      return fmt::format("{} is a {}", describe(node, each, each.ranks.front()),
                         node.is_message() ? node.kind_name() : fmt::format("collective of only {} ranks", group));
    }
  }
  return std::nullopt;
}

Trace resized(const Trace& trace, Count ranks) {
  Trace result = trace;
  result.ranks = ranks;
  Ranks all(ranks);
  std::iota(all.begin(), all.end(), 0);
  std::ranges::fill(result.families, GroupFamily{all});
  for (RankClass& each : result.classes) {
    const Ranks traced = std::exchange(each.ranks, {});
    for (Count start = 0; start < ranks; start += trace.ranks) {
      for (const Count rank : traced) {
        if (start + rank < ranks) each.ranks.push_back(start + rank);
      }
    }
  }
  std::erase_if(result.classes, [](const RankClass& each) { return each.ranks.empty(); });
  return result;
}

}  // namespace epochcast::models
