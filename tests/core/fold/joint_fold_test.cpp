#include "core/fold/joint_fold.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "tests/namespace.hpp"

namespace epochcast::tests {
namespace {

/// The fold of patterns on links of one role. Each pattern lists a link once for every flow on it.
JointFold fold_of(const std::vector<std::vector<std::uint64_t>>& patterns) {
  JointFolder folder(1);
  for (const auto& links : patterns) {
    for (const std::uint64_t link : links) folder.add(0, link);
    folder.end_pattern();
  }
  return folder.fold();
}

/// For each resource, its load from each pattern.
std::vector<std::vector<unsigned>> signatures_of(const JointFold& fold) {
  std::vector<std::vector<unsigned>> loads(fold.roles.size(), std::vector<unsigned>(fold.routes.size()));
  for (std::size_t pattern = 0; pattern < fold.routes.size(); ++pattern) {
    for (const auto& [resource, weight] : fold.routes[pattern]) loads[resource][pattern] = weight;
  }
  return loads;
}

TEST(JointFold, LinksWithTheSameLoadsAreOneResource) {
  using Loads = std::vector<unsigned>;
  const std::array<std::uint32_t, 2> streams{0, 1};
  const JointFold fold = fold_of({{1, 2, 3, 3, 9'000'000}, {1, 1, 2, 2, 4}});
  EXPECT_THAT(signatures_of(fold), testing::UnorderedElementsAre(Loads{1, 2}, Loads{2, 0}, Loads{1, 0}, Loads{0, 1}));
  EXPECT_THAT(signatures_of(without_dominated(fold, streams)), testing::UnorderedElementsAre(Loads{1, 2}, Loads{2, 0}));
}

TEST(JointFold, SharingIsUnevenWhereStreamsMeetWithDifferentLoads) {
  const std::array<std::uint32_t, 2> apart{0, 1}, together{0, 0};
  EXPECT_THAT(unevenly_shared_roles(fold_of({{1, 2, 3}, {1, 2}}), apart), testing::IsEmpty());
  EXPECT_THAT(unevenly_shared_roles(fold_of({{1, 2, 2}, {1, 2}}), apart), testing::ElementsAre(0));
  EXPECT_THAT(unevenly_shared_roles(fold_of({{1, 2, 2}, {1, 2}}), together), testing::IsEmpty());
}

TEST(JointFold, KeepsTheFullestLinkUnderAnyRatesOfTwoPatterns) {
  constexpr std::size_t kLinks = 40;
  std::mt19937 random(5);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<std::vector<std::uint64_t>> patterns(2, std::vector<std::uint64_t>(100));
    const std::array<std::uint64_t, 2> rates{random() % 10, random() % 10};
    std::array<std::uint64_t, kLinks> load{};
    for (std::size_t pattern = 0; pattern < 2; ++pattern) {
      for (std::uint64_t& link : patterns[pattern]) link = random() % kLinks, load[link] += rates[pattern];
    }
    std::uint64_t fullest = 0;
    for (const auto& each : signatures_of(without_dominated(fold_of(patterns), std::array{0U, 1U}))) {
      fullest = std::max(fullest, each[0] * rates[0] + each[1] * rates[1]);
    }
    EXPECT_EQ(fullest, std::ranges::max(load));
  }
}

}  // namespace
}  // namespace epochcast::tests
