#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <set>

#include "models/collectives/algorithm.hpp"
#include "models/collectives/pipeline_fold.hpp"
#include "tests/namespace.hpp"

namespace epochcast::tests {
namespace {

/// Runs a schedule on one element of the buffer, the one at the fraction `place`. Each rank starts with a random
/// number, and sums wrap round, so a contribution that is lost or counted twice changes the result.
class Delivery {
 public:
  Delivery(const Schedule& schedule, Count size, double place, std::mt19937_64& random) : place_(place) {
    for (Count rank = 0; rank < size; ++rank) given.push_back(random());
    held = given;
    for (const SchedulePhase& phase : schedule) std::visit([this](const auto& any) { run(any); }, phase);
  }

  std::vector<std::uint64_t> given, held;

 private:
  void run(const Round& round) {
    for (Count step = 0; step < round.steps; ++step) {
      const std::vector<std::uint64_t> before = held;
      std::map<Count, std::vector<Count>> switched;
      round.messages(step, [&](const Send& m) {
        if (place_ - m.offset + (place_ < m.offset ? 1 : 0) >= round.share) return;
        if (round.action == MessageAction::kCopy) {
          held.at(m.to) = before.at(m.from);
        } else if (round.action == MessageAction::kAdd) {
          held.at(m.to) += before.at(m.from);
        } else {
          switched[m.to].push_back(m.from);
        }
      });
      for (const auto& [name, senders] : switched) {
        std::uint64_t sum = 0;
        for (const Count rank : senders) sum += before.at(rank);
        for (const Count rank : senders) held.at(rank) = sum;
      }
    }
  }

  void run(const Pipeline& pipeline) {
    for (const TreeEdge& edge : tree_edges(pipeline, std::ssize(held))) {
      if (edge.tree != static_cast<Count>(place_ * static_cast<double>(pipeline.trees))) continue;
      held.at(edge.to) = held.at(edge.from) + (pipeline.action == MessageAction::kAdd ? held.at(edge.to) : 0);
    }
  }

  double place_;
};

bool delivers(CollectiveOp op, const Schedule& schedule, Count size, double place, std::mt19937_64& random) {
  const Delivery run(schedule, size, place, random);
  const auto owner = static_cast<std::size_t>(place * static_cast<double>(size));
  std::uint64_t sum = 0;
  for (const std::uint64_t value : run.given) sum += value;
  const auto all_hold = [&](std::uint64_t value) {
    return std::count(run.held.begin(), run.held.end(), value) == size;
  };
  switch (op) {
    case CollectiveOp::kAllreduce:
      return all_hold(sum);
    case CollectiveOp::kReduce:
      return run.held[0] == sum;
    case CollectiveOp::kBcast:
      return all_hold(run.given[0]);
    case CollectiveOp::kAllgather:
      return all_hold(run.given[owner]);
    default:
      return run.held[owner] == sum;
  }
}

/// Every size up to 65, and random teams with several ranks in a node, channels and torus shapes.
std::vector<Team> many_teams(std::mt19937_64& random) {
  const auto upto = [&](Count most) { return 1 + static_cast<Count>(random() % most); };
  std::vector<Team> teams;
  for (Count size = 2; size <= 65; ++size) teams.push_back({.size = size, .box = {size}});
  while (teams.size() < 160) {
    Team team{.per_node = upto(6),
              .box = {upto(4), upto(5), upto(3)},
              .channels = upto(2) == 1,
              .chains = upto(4),
              .near_first = upto(2) == 1};
    team.size = volume(team.box) * team.per_node;
    team.per_domain = team.per_node;
    if (team.channels) team.lanes = upto(team.per_node);
    if (upto(3) == 1 && team.nodes() > 1) {
      team.size -= upto(team.per_node) - 1;
      team.box.clear();
    }
    if (team.size > 1 && team.size < 100) teams.push_back(team);
  }
  for (Team& team : teams) {
    team.k = upto(9);
    team.fabric_adds = team.network_adds = team.barrier_hardware = true;
  }
  return teams;
}

TEST(Delivery, EveryContributionReachesEveryoneWhoNeedsItExactlyOnce) {
  std::mt19937_64 random(3);
  const std::vector<Team> teams = many_teams(random);
  for (const Algorithm& algorithm : algorithms()) {
    if (algorithm.op >= CollectiveOp::kAlltoall) continue;
    int checked = 0;
    for (const Team& team : teams) {
      if (!algorithm.lacks(team).empty()) continue;
      ++checked;
      const Schedule schedule = algorithm.build(team);
      for (int element = 0; element < 12; ++element) {
        const double place = (element + std::generate_canonical<double, 53>(random)) / 12;
        ASSERT_TRUE(delivers(algorithm.op, schedule, team.size, place, random))
            << name_of(algorithm.op) << " by " << algorithm.name << " on " << team.size << ", " << team.per_node
            << " a node";
      }
    }
    EXPECT_GT(checked, 0) << algorithm.name;
  }
}

TEST(Delivery, NoticesAStepLeftOutOrRunTwice) {
  std::mt19937_64 random(4);
  const Schedule whole = find_algorithm(CollectiveOp::kAllreduce, "rabenseifner").algorithm->build({.size = 8});
  EXPECT_FALSE(delivers(CollectiveOp::kAllreduce, {whole.begin(), whole.end() - 1}, 8, 0.3, random));
  EXPECT_FALSE(delivers(CollectiveOp::kAllreduce, Schedule{whole.front()} + whole, 8, 0.3, random));
}

std::multiset<std::pair<Count, Count>> pairs_of(const Round& round) {
  std::multiset<std::pair<Count, Count>> pairs;
  for (Count step = 0; step < round.steps; ++step)
    round.messages(step, [&](const Send& m) { pairs.emplace(m.from, m.to); });
  return pairs;
}

Schedule schedule_for(CollectiveOp op, std::string_view name, const Team& team) {
  return find_algorithm(op, name).algorithm->build(team);
}

TEST(Delivery, AlltoallSendsEachBlockToItsOwner) {
  for (Count size = 2; size <= 33; ++size) {
    for (const char* direct : {"linear", "pairwise"}) {
      const auto round = std::get<Round>(schedule_for(CollectiveOp::kAlltoall, direct, {.size = size}).at(0));
      const auto pairs = pairs_of(round);
      ASSERT_EQ(pairs.size(), size * (size - 1));
      for (Count from = 0; from < size; ++from) {
        for (Count to = 0; to < size; ++to) ASSERT_EQ(pairs.count({from, to}), from == to ? 0 : 1);
      }
      EXPECT_DOUBLE_EQ(round.share * static_cast<double>(size), 1);
    }
    // Bruck: follow rank 0's blocks. Each round must have room for those that take it.
    std::vector<Count> at(size);
    for (const SchedulePhase& phase : schedule_for(CollectiveOp::kAlltoall, "bruck", {.size = size})) {
      const auto& round = std::get<Round>(phase);
      const auto pairs = pairs_of(round);
      double moved = 0;
      for (Count block = 0; block < size; ++block) {
        if ((block & pairs.begin()->second) == 0) continue;
        at[block] = pairs.lower_bound({at[block], 0})->second;
        ++moved;
      }
      EXPECT_DOUBLE_EQ(round.share * static_cast<double>(size), moved);
    }
    for (Count block = 0; block < size; ++block) ASSERT_EQ(at[block], block);
  }
}

TEST(Delivery, HaloJoinsMeshNeighboursBothWays) {
  const auto pairs =
      pairs_of(std::get<Round>(schedule_for(CollectiveOp::kHalo, "direct", {.size = 12, .mesh = {4, 3}}).at(0)));
  for (Count a = 0; a < 12; ++a) {
    for (Count b = 0; b < 12; ++b)
      EXPECT_EQ(pairs.count({a, b}), std::abs(a % 4 - b % 4) + std::abs(a / 4 - b / 4) == 1 ? 1 : 0);
  }
}

TEST(Trinaryx, NoTwoTreesShareALink) {
  for (const char* name : {"trinaryx3", "trinaryx6"}) {
    const auto trees =
        std::get<Pipeline>(schedule_for(CollectiveOp::kBcast, name, {.size = 60, .box = {3, 4, 5}}).at(0));
    const std::vector<TreeEdge> edges = tree_edges(trees, 60);
    std::set<std::pair<int, int>> links;
    for (const TreeEdge& edge : edges) links.emplace(edge.from, edge.to);
    EXPECT_EQ(links.size(), 59 * trees.trees);
    EXPECT_EQ(edges.back().level + 1, 2 + 3 + 4 + 1);
  }
}

}  // namespace
}  // namespace epochcast::tests
