#include "models/jitter/jitter.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fit/calibration.hpp"
#include "studies/formats/jitter_format.hpp"
#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

Jitter jitter_of(std::string_view scenario, Count ranks, double pass = 0.1) {
  return job_jitter(parse_jitter(json_input(scenario), ranks, 4), {.ranks = ranks, .pass = Seconds(pass)});
}

TEST(Jitter, OneSlowRankSetsThePace) {
  EXPECT_DOUBLE_EQ(slowest_factor(jitter_of(R"({"slow_ranks": [{"count": 1, "factor": 1.5}]})", 2000)).value(), 1.5);
  EXPECT_DOUBLE_EQ(slowest_factor(jitter_of(R"({"slow_ranks": [{"count": 1, "factor": 0.5}]})", 2000)).value(), 1);
  EXPECT_DOUBLE_EQ(slowest_factor(jitter_of(R"({"slow_ranks": [{"nodes": 2, "factor": 0.5}]})", 8)).value(), 0.5);
}

TEST(Jitter, ExponentialDelaysAddTheHarmonicNumber) {
  const auto* scenario = R"({"jitter": {"distribution": "exponential", "shift": "100 ms"}})";
  EXPECT_NEAR(101 * slowest_factor(jitter_of(scenario, 2000, 0.101)).value(), 108.178, 5e-4);
  for (const Count ranks : {1, 2, 7, 16'384, 4'000'000}) {
    double harmonic = 0;
    for (Count k = ranks; k > 0; --k) harmonic += 1.0 / k;
    EXPECT_NEAR(slowest_factor(jitter_of(R"({"jitter": {"distribution": "exponential"}})", ranks)).value(), harmonic,
                1e-7);
  }
}

TEST(Jitter, TwoLognormalRanksHaveAClosedForm) {
  for (const double cv : {1e-5, 0.05, 1.0, 10.0}) {
    const Jitter jitter = job_jitter({}, {.ranks = 2, .pass = Seconds(1), .fitted_cv = cv});
    EXPECT_NEAR(slowest_factor(jitter).value(), 1 + std::erf(std::sqrt(std::log1p(cv * cv)) / 2), 1e-7);
  }
}

TEST(Jitter, TheFittedSpreadHasASlope) {
  // For a small cv the slower of two takes 1 + cv / sqrt(pi).
  const Traced cv = 0.01 * Calibration().factor("test.jitter", 1);
  const Traced slowest = slowest_factor(job_jitter({}, {.ranks = 2, .pass = Seconds(1), .fitted_cv = cv}));
  ASSERT_EQ(slowest.slopes().size(), 1);
  EXPECT_NEAR(slowest.slopes()[0].slope, 0.01 * std::numbers::inv_sqrtpi, 1e-6);
}

TEST(Jitter, EveryLawAgreesWithItsDraws) {
  for (const std::string law : {R"("distribution": "gamma", "cv": 0.3)", R"("distribution": "gamma", "cv": 3)",
                                R"("distribution": "gamma", "cv": 0.0001)", R"("cv": 0.8, "shift": 0.5)",
                                R"("samples": ["90 ms", "95 ms", "1 s", "80 ms"], "shift": "10 ms")"}) {
    const Jitter jitter = jitter_of(R"({"slow_ranks": [{"count": 2, "factor": 1.2}], "jitter": {)" + law + "}}", 5);
    Generator generator(1, 0);
    constexpr int kSteps = 60'000;
    double slowest = 0;
    double mean = 0;
    double square = 0;
    double remainder = 0;
    for (int step = 0; step < kSteps; ++step) {
      double longest = 0;
      for (int rank = 0; rank < 5; ++rank) {
        const double draw = jitter.law.draw(generator);
        longest = std::max(longest, draw * (rank < 2 ? 1.2 : 1));
        mean += draw / (5 * kSteps);
        square += draw * draw / (5 * kSteps);
      }
      slowest += longest / kSteps;
      remainder += jitter.law.draw_remainder(generator) / kSteps;
    }
    EXPECT_NEAR(mean, 1, 0.02) << law;
    EXPECT_NEAR(slowest / slowest_factor(jitter).value(), 1, 0.02) << law;
    EXPECT_NEAR(remainder / (square / 2), 1, 0.05) << law;  // The inspection paradox.
  }
}

TEST(Jitter, AnotherDeviceTakesItsOwnTime) {
  const Jitter jitter = job_jitter(parse_jitter(json_input(R"({"slow_ranks": [{"nodes": 1, "device": "k80"}]})"), 8, 2),
                                   {.ranks = 8, .pass = Seconds(0.1), .pass_on = [](const Device& device) {
                                      return Duration(device.name == "k80" ? 0.4 : 0.1);
                                    }});
  EXPECT_EQ(jitter.groups[0].ranks, 2);
  EXPECT_DOUBLE_EQ(slowest_factor(jitter).value(), 4);
}

TEST(Jitter, BadSettingsNameTheirField) {
  const auto refused = [](std::string_view scenario) { return refusal([&] { return jitter_of(scenario, 8); }); };
  EXPECT_THAT(refused(R"({"jitter": {"distribution": "gamma", "cv": -0.1}})"), HasSubstr("jitter.cv"));
  EXPECT_THAT(refused(R"({"jitter": {"distribution": "gamma"}})"), HasSubstr("jitter.cv"));
  EXPECT_THAT(refused(R"({"jitter": {"distribution": "exponential", "cv": 2}})"), HasSubstr("jitter.cv"));
  EXPECT_THAT(refused(R"({"jitter": {"distribution": "normal"}})"), HasSubstr("jitter.distribution"));
  EXPECT_THAT(refused(R"({"jitter": {"cv": 1, "shift": "101 ms"}})"), HasSubstr("jitter.shift: 101 ms is more"));
  EXPECT_THAT(refused(R"({"jitter": {"cv": 1, "shift": 90}})"), HasSubstr("needs a unit"));
  EXPECT_THAT(refused(R"({"jitter": {"samples": []}})"), HasSubstr("jitter.samples"));
  EXPECT_THAT(refused(R"({"slow_ranks": [{"nodes": 3, "factor": 2}]})"), HasSubstr("slow_ranks: lists more"));
  EXPECT_THAT(refused(R"({"slow_ranks": [{"count": 3, "factor": 0}]})"), HasSubstr("factor"));
}

}  // namespace
}  // namespace epochcast::tests
