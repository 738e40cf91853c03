// One layer of 10 ms forward and 20 ms backward, and an optimiser of 1 ms. 50 MB cross a link in 2 ms.

#include <fmt/format.h>

#include "tests/jobs.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

Input job_with(std::string_view collectives, std::string_view more = "{}") {
  const std::string layers =
      fmt::format(R"([{{"op": "timed", "forward": "10 ms", "backward": "20 ms", "collectives": [{}]}}])", collectives);
  return textbook_job(more)
      .with("platform.storage.shared.via", "own-link", "")
      .with("workload.layers", Json::parse(layers), "test");
}

double stated_step_ms(const Input& job) { return 1e3 * predicted(job)["step_s"].get<double>(); }

TEST(StatedCollectives, EachBlocksItsPass) {
  // Of two ranks, each sends the other half of the whole buffer, or all of it in an all-reduce.
  EXPECT_NEAR(stated_step_ms(job_with(R"({"kind": "alltoall", "size": "100 MB"})")), 33, 1e-6);
  EXPECT_NEAR(stated_step_ms(job_with(R"({"kind": "allgather", "size": "100 MB", "pass": "backward"})")), 33, 1e-6);
  EXPECT_NEAR(stated_step_ms(job_with(R"({"kind": "allreduce", "size": "100 MB", "pass": "update"})")), 35, 1e-6);
}

TEST(StatedCollectives, MoveWithTheNetworkAndTheRanks) {
  const auto* gather = R"({"kind": "allgather", "size": "100 MB"})";
  EXPECT_NEAR(stated_step_ms(job_with(gather, R"({"nodes": 1})")), 31, 1e-6);
  EXPECT_NEAR(stated_step_ms(job_with(gather, R"({"nodes": 4})")), 34, 1e-6);
  const Input slow = job_with(gather, R"({"platform": {"network": {"link_bandwidth": "2.5 GB/s"}}})");
  EXPECT_NEAR(stated_step_ms(slow), 51, 1e-6);
  EXPECT_NEAR(predict(slow, Calibration(), {.simulation = {.exhaustive = true}}).result["step_s"], 0.051, 1e-8);
}

TEST(StatedCollectives, AGroupKeepsItsSize) {
  const auto* pairs = R"({"kind": "allgather", "size": "100 MB", "ranks": 2})";
  EXPECT_NEAR(stated_step_ms(job_with(pairs, R"({"nodes": 4})")), 33, 1e-6);
  EXPECT_THAT(predicted(job_with(pairs, R"({"nodes": 3})"))["warnings"].dump(), HasSubstr("a multiple of 2 ranks"));
}

TEST(StatedCollectives, OnlyWhatOutlastsTheOverlapDelays) {
  EXPECT_NEAR(stated_step_ms(job_with(R"({"kind": "allgather", "size": "100 MB", "overlap": "3 ms"})")), 31, 1e-6);
  const Input exposed = job_with(R"({"kind": "allgather", "size": "1 GB", "overlap": "15 ms"})");
  EXPECT_NEAR(stated_step_ms(exposed), 36, 1e-6);
  EXPECT_NEAR(predict(exposed, Calibration(), {.simulation = {.exhaustive = true}}).result["step_s"], 0.036, 1e-8);
  EXPECT_NEAR(stated_step_ms(job_with(R"({"kind": "allgather", "size": "2 GB", "overlap": "1 s"})")), 40, 1e-6);
}

TEST(StatedCollectives, TheUpdatesRunOnceForAllPasses) {
  const Input job = job_with(R"({"kind": "allgather", "size": "100 MB"},
                                {"kind": "allgather", "size": "500 MB", "pass": "update"})",
                             R"({"grad_accumulation": 2})");
  EXPECT_NEAR(stated_step_ms(job), 32 + (10 + 1) / 2.0, 1e-6);
}

TEST(StatedCollectives, ASendAndAReceiveOfOneSizeCrossAtOnce) {
  const std::string send = R"({"kind": "send", "size": "50 MB"}, )";
  EXPECT_NEAR(stated_step_ms(job_with(send + R"({"kind": "receive", "size": "50 MB"})")), 33, 1e-6);
  EXPECT_NEAR(stated_step_ms(job_with(send + R"({"kind": "receive", "size": "50 MB", "pass": "backward"})")), 35, 1e-6);
}

TEST(StatedCollectives, TheReductionIsAsMeasured) {
  const auto step = [](std::string_view reduction, std::string_view more = "{}") {
    return stated_step_ms(job_with("", more)
                              .with("workload.layers.0.gradient", "100 MB", "")
                              .with("workload.gradient_reduction", Json::parse(reduction), ""));
  };
  EXPECT_NEAR(step("{}"), 35, 1e-6);
  EXPECT_NEAR(step(R"({"kind": "reduce-scatter"})"), 33, 1e-6);
  EXPECT_NEAR(step(R"({"stride": 2})"), 31, 1e-6);
  EXPECT_NEAR(step(R"({"stride": 2})", R"({"nodes": 4})"), 35, 1e-6);
  // Gradients that were measured in 16 bits are not halved again.
  EXPECT_NEAR(step(R"({"precision": "bf16"})"), 35, 1e-6);
  EXPECT_NEAR(step(R"({"precision": "bf16"})", R"({"sync": {"precision": "fp16"}})"), 35, 1e-6);
  EXPECT_NEAR(step(R"({"precision": "bf16"})", R"({"sync": {"precision": "fp32"}})"), 39, 1e-6);
}

TEST(StatedCollectives, OtherMethodsSayThatTheyLeaveThemOut) {
  const Input job = job_with(R"({"kind": "alltoall", "size": "100 MB"})", R"({"sharding": "full"})");
  EXPECT_THAT(predicted(job)["warnings"].dump(), HasSubstr("`collectives` of its layers are left out"));
}

TEST(StatedCollectives, RefusalsNameTheField) {
  EXPECT_THAT(refusal([] { return predicted(job_with(R"({"kind": "alltoall"})")); }), HasSubstr("size: is missing"));
  EXPECT_THAT(refusal([] { return predicted(job_with(R"({"kind": "all-to-al", "size": "1 B"})")); }),
              HasSubstr("collectives.0.kind"));
}

}  // namespace
}  // namespace epochcast::tests
