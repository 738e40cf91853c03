#include "studies/formats/scenario_format.hpp"

#include "tests/jobs.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

Scenario parsed_job(std::string_view changes) {
  Notes notes;
  return parse_scenario(textbook_job(changes), Calibration(), notes);
}

TEST(ScenarioFormat, KeysBecomeTypedFields) {
  const Scenario scenario = parsed_job(R"({"rules": "v3.0", "placement": "cyclic", "staging": "ram-cache",
      "library": "NCCL", "given": {"eval": "2 s"}, "prices": {"kwh": "0.2"}, "sync": {"precision": "fp16"}})");
  EXPECT_EQ(scenario.rules, Rules::kV3_0);
  EXPECT_EQ(scenario.placement, PlacementPolicy::kCyclic);
  EXPECT_EQ(scenario.data.staging, Staging::kRamCache);
  EXPECT_EQ(scenario.library->name, "nccl");
  EXPECT_EQ(scenario.given.eval, Seconds(2));
  EXPECT_FALSE(scenario.given.staging);
  EXPECT_EQ(scenario.prices.kwh, 0.2);
  EXPECT_EQ(scenario.sync.gradient_scale, 0.5);
}

TEST(ScenarioFormat, PrefetchIsFromNoBatchesTo64) {
  EXPECT_EQ(parsed_job("{}").data.prefetch, 2);
  EXPECT_EQ(parsed_job(R"({"prefetch": 0})").data.prefetch, 0);
  EXPECT_THAT(refusal([] { return parsed_job(R"({"prefetch": 65})"); }), HasSubstr("prefetch: must be at most 64"));
}

TEST(ScenarioFormat, StatedEpochsNeedNoConvergencePoints) {
  EXPECT_FALSE(parsed_job(R"({"workload": {"convergence": {"points": []}}})").convergence);
  EXPECT_THAT(refusal([] { return parsed_job(R"({"epochs": null, "workload": {"convergence": {"points": []}}})"); }),
              HasSubstr("convergence.points: has none"));
}

}  // namespace
}  // namespace epochcast::tests
