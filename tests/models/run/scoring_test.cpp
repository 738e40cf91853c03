#include "models/run/scoring.hpp"

#include <gmock/gmock.h>

#include "tests/namespace.hpp"

namespace epochcast::tests {
namespace {

ClockedRun run_of_minutes(double minutes, bool converged = true) {
  return {Seconds(7), Seconds(7 + 60 * minutes), converged};
}

TEST(Scoring, StrongScalingDropsTheFastestAndTheSlowest) {
  std::vector runs{run_of_minutes(13), run_of_minutes(10), run_of_minutes(20), run_of_minutes(11), run_of_minutes(12)};
  EXPECT_DOUBLE_EQ(strong_scaling_score(runs).value().time_to_train.value(), 12 * 60);
  EXPECT_THAT(strong_scaling_score(runs).value().scored, testing::ElementsAre(3, 4, 0));
  runs[2] = run_of_minutes(1, false);
  EXPECT_DOUBLE_EQ(strong_scaling_score(runs).value().time_to_train.value(), 12 * 60);
  runs[0].converged = false;
  EXPECT_FALSE(strong_scaling_score(runs));
}

TEST(Scoring, OneOrTwoRunsGiveTheirMean) {
  EXPECT_DOUBLE_EQ(
      strong_scaling_score(std::vector{run_of_minutes(1), run_of_minutes(2)}).value().time_to_train.value(), 90);
  EXPECT_FALSE(strong_scaling_score(std::vector{run_of_minutes(1, false)}));
}

TEST(Scoring, WeakScalingRunsFromTheFirstStartToTheLastStop) {
  const auto span = [](double start, double stop) { return ClockedRun{Seconds(start), Seconds(stop)}; };
  const std::vector runs{span(0, 100), span(5, 110), span(10, 130), span(0, 105), span(2, 120)};
  EXPECT_DOUBLE_EQ(weak_scaling_score(runs).value().time_to_train.value(), 130);
}

}  // namespace
}  // namespace epochcast::tests
