#include "studies/choose/odds.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "tests/namespace.hpp"

namespace epochcast::tests {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

Traced doubt_named(const std::string& name, double sd) {
  return {0, {{&Parameter::named("runs.test." + name, sd), 1}}};
}

std::vector<double> shares_of(const std::vector<Traced>& figures) {
  return JointDraws(figures, Calibration(), 0).shares_largest();
}

TEST(Odds, WhatFiguresShareCancels) {
  // The gap of 0.5 has a spread of hypot(0.3, 0.4), and the normal law gives 84.1% for one of those.
  const Traced common = doubt_named("common", 5);
  EXPECT_THAT(shares_of({0.5 + common + doubt_named("a", 0.3), common + doubt_named("b", 0.4)}),
              ElementsAre(DoubleNear(0.841, 0.01), DoubleNear(0.159, 0.01)));
}

TEST(Odds, TwinsDivideTheirShare) {
  const Traced twin = doubt_named("a", 0.3);
  EXPECT_THAT(shares_of({twin, doubt_named("b", 0.4), twin}), ElementsAre(0.25, 0.5, 0.25));
  EXPECT_THAT(shares_of({1, 2}), ElementsAre(0, 1));
}

TEST(Odds, IndependentFiguresAreAllWithinTheirMedianAQuarterOfTheTime) {
  const std::vector figures{doubt_named("a", 0.3), doubt_named("b", 0.4)};
  EXPECT_NEAR(JointDraws(figures, Calibration(), 0).share_all_within(0), 0.25, 0.01);
}

TEST(Odds, TheChanceOfSettlingIsThatOfSimulatedMeasurements) {
  constexpr double kGap = 0.2, kDoubt = 0.3, kNoise = 0.15;
  constexpr int kTrials = 100'000;
  const double after = 1 / (1 / (kDoubt * kDoubt) + 1 / (kNoise * kNoise));
  std::mt19937_64 random(1);
  std::normal_distribution<double> normal;
  int settled = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const double measured = kGap + kDoubt * normal(random) + kNoise * normal(random);
    const double updated = after * (kGap / (kDoubt * kDoubt) + measured / (kNoise * kNoise));
    settled += std::erfc(-std::abs(updated) / std::sqrt(2 * after)) / 2 >= kSureEnough ? 1 : 0;
  }
  EXPECT_NEAR(chance_of_settling(kGap, kDoubt * kDoubt, after), static_cast<double>(settled) / kTrials, 0.005);
}

}  // namespace
}  // namespace epochcast::tests
