#include "models/trace/cohorts.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/parallel.hpp"

namespace epochcast::models {
namespace {

/// Numbers lists from 0, in the order in which they first come.
class Palette {
 public:
  Count colour(const std::vector<Count>& list) { return colours_.try_emplace(list, size()).first->second; }
  [[nodiscard]] Count size() const { return std::ssize(colours_); }

 private:
  std::map<std::vector<Count>, Count> colours_;
};

/// Splits each colour by what its ranks' partners have. Returns how many colours there then are.
Count split_by_partners(const Trace& trace, const std::vector<std::set<Count>>& distances,
                        std::vector<Count>& colours) {
  std::vector<std::vector<Count>> seen(trace.ranks);
  for (std::size_t index = 0; index < trace.classes.size(); ++index) {
    for (const Count rank : trace.classes[index].ranks) {
      seen[rank].push_back(colours[rank]);
      for (const Count distance : distances[index]) seen[rank].push_back(colours[trace.peer_of(rank, distance)]);
    }
  }
  Palette of_groups;
  for (Count family = 0; family < std::ssize(trace.families); ++family) {
    for (const Ranks& group : trace.families[family]) {
      if (std::ssize(group) == trace.ranks) continue;  // It tells no ranks apart.
      std::set<Count> members;
      for (const Count rank : group) members.insert(colours[rank]);
      std::vector<Count> make_up{family, std::ssize(group)};
      make_up.insert(make_up.end(), members.begin(), members.end());
      const Count colour = of_groups.colour(make_up);
      for (const Count rank : group) seen[rank].push_back(colour);
    }
  }
  Palette of_ranks;
  for (Count rank = 0; rank < trace.ranks; ++rank) colours[rank] = of_ranks.colour(seen[rank]);
  return of_ranks.size();
}

}  // namespace

std::vector<Cohort> find_cohorts(const Trace& trace) {
  // A chain splits by two ranks a round. One so long that this many visits do not finish it is not worth folding.
  constexpr Count kMostVisits = 8'000'000;
  std::vector<Count> colours(trace.ranks);
  std::vector<std::set<Count>> distances(trace.classes.size());
  Count visits_a_round = trace.ranks;
  for (std::size_t index = 0; index < trace.classes.size(); ++index) {
    const RankClass& each = trace.classes[index];
    for (const Count rank : each.ranks) colours[rank] = static_cast<Count>(index);
    for (const TraceNode& node : each.nodes) {
      if (node.is_message()) distances[index].insert(node.peer);
    }
    visits_a_round += std::ssize(distances[index]) * std::ssize(each.ranks);
  }
  Count count = std::ssize(trace.classes);
  for (Count before = 0, visits = visits_a_round; count != before; visits += visits_a_round) {
    if (visits > kMostVisits) return single_ranks(trace);
    check_interrupt();
    before = std::exchange(count, split_by_partners(trace, distances, colours));
  }
  std::vector<Cohort> cohorts(count);
  for (const RankClass& each : trace.classes) {
    for (const Count rank : each.ranks) {
      cohorts[colours[rank]].rank_class = &each;
      cohorts[colours[rank]].ranks.push_back(rank);
    }
  }
  return cohorts;
}

std::vector<Cohort> single_ranks(const Trace& trace) {
  std::vector<Cohort> cohorts(trace.ranks);
  for (const RankClass& each : trace.classes) {
    for (const Count rank : each.ranks) cohorts[rank] = {&each, {rank}};
  }
  return cohorts;
}

Count nodes_of(const std::vector<Cohort>& cohorts) {
  Count sum = 0;
  for (const Cohort& cohort : cohorts) sum += std::ssize(cohort.rank_class->nodes);
  return sum;
}

}  // namespace epochcast::models
