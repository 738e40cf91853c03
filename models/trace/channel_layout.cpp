#include "models/trace/channel_layout.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace epochcast::models {
namespace {

/// By stride, the first ranks of the lists that have it.
using ListStarts = std::map<Count, std::set<Count>>;

/// Takes the lowest list from `starts`, and as many as follow in runs of the same length and spacing.
RankGroups take_pattern(std::set<Count>& starts, Count size, Count stride) {
  RankGroups groups{.size = size, .stride = stride, .first = *starts.begin()};
  while (starts.contains(groups.first + groups.run)) ++groups.run;
  const auto next = starts.lower_bound(groups.first + groups.run);
  groups.period = next == starts.end() ? groups.run : *next - groups.first;
  while (starts.erase(groups.rank(groups.span / size, 0)) > 0) groups.span += size;
  // Equal patterns must be spelled alike, so the spacing is stated only where it is not the usual one.
  const Count step = std::abs(stride);
  const bool one_run = groups.span == groups.run * size;
  if (one_run ? groups.run <= step : groups.run == step && groups.period == step * size) groups.run = groups.period = 0;
  return groups;
}

/// Leaves no list behind.
std::vector<RankGroups> patterns_of(ListStarts& lists, Count size) {
  std::vector<RankGroups> patterns;
  for (auto& [stride, starts] : lists) {
    while (!starts.empty()) patterns.push_back(take_pattern(starts, size, stride));
  }
  return patterns;
}

}  // namespace

ChannelLayout lay_out_channel(const std::vector<Ranks>& lists) {
  ListStarts even, rings;
  for (const Ranks& list : lists) {
    if (list.front() == list.back()) continue;
    const Count stride = list[1] - list[0];
    if (std::ranges::adjacent_find(list, [&](Count a, Count b) { return b - a != stride; }) == list.end()) {
      even[stride].insert(list.front());
      continue;
    }
    for (std::size_t i = 0; i < list.size(); ++i) rings[list[(i + 1) % list.size()] - list[i]].insert(list[i]);
  }
  return {patterns_of(even, std::ssize(lists.front())), patterns_of(rings, 2)};
}

}  // namespace epochcast::models
