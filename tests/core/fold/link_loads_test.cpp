#include "core/fold/link_loads.hpp"

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "core/engine/timeline.hpp"
#include "core/fold/memo.hpp"
#include "tests/namespace.hpp"

namespace epochcast::tests {
namespace {

TEST(LinkLoads, CountsTheBusiestLinkOfEachRoleUntilCleared) {
  LinkLoads loads(2);
  for (const std::uint64_t link : {7, 5'000'000, 7, 8, 7}) loads.add(0, link);
  loads.add(1, 7);
  EXPECT_EQ(loads.busiest(0), 3);
  EXPECT_EQ(loads.busiest(1), 1);
  loads.clear();
  loads.add(0, 7);
  EXPECT_EQ(loads.busiest(0), 1);
  EXPECT_EQ(loads.busiest(1), 0);
}

TEST(LinkLoads, GivesSimGridsMakespanForEqualFlowsOnArbitraryRoutes) {
  constexpr std::size_t kRoles = 3, kLinks = 9;
  std::mt19937 random(1);
  std::vector<PlanRef> plans;
  std::vector<double> expected;
  for (int trial = 0; trial < 200; ++trial) {
    Plan plan;
    std::vector<double> capacity;
    for (std::size_t role = 0; role < kRoles; ++role) {
      capacity.push_back(1e9 * static_cast<double>(1 + random() % 7));
      for (std::size_t link = 0; link < kLinks; ++link) plan.resource(0, Bandwidth(capacity.back()));
    }
    LinkLoads loads(kRoles);
    for (std::size_t flow = random() % 40; flow-- > 0;) {
      Route route;
      for (ResourceId link = 0; link < kRoles * kLinks; ++link) {
        if (random() % 8 != 0) continue;
        route.push_back({link});
        loads.add(link / kLinks, link % kLinks);
      }
      plan.transfer({}, Bytes(1e6), route);
    }
    plans.push_back(share(std::move(plan)));
    expected.push_back(0);
    for (std::size_t role = 0; role < kRoles; ++role)
      expected.back() = std::max(expected.back(), 1e6 * loads.busiest(role) / capacity[role]);
  }
  const std::vector<Timeline> timelines = simulate(plans);
  for (std::size_t i = 0; i < plans.size(); ++i)
    EXPECT_NEAR(timelines[i].length.value(), expected[i], 1e-6 * expected[i]) << i;
}

TEST(Memo, KeepsWhatIsInUseAndForgetsTheRest) {
  Memo<int> memo(2);
  int computed = 0;
  const auto get = [&](const std::string& key) { return *memo.get(key, [&] { return ++computed; }); };
  EXPECT_EQ(get("busy"), 1);
  EXPECT_EQ(get("idle"), 2);
  for (int other = 0; other < 10; ++other) {
    get(std::to_string(other));
    EXPECT_EQ(get("busy"), 1);
  }
  EXPECT_EQ(get("idle"), 13);
}

}  // namespace
}  // namespace epochcast::tests
