#include <fmt/format.h>

#include <random>

#include "studies/explore/changes.hpp"
#include "studies/explore/predict_each.hpp"
#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

/// Jobs of any shape on three topologies, with links from a hundredth of the real speed to ten times it.
std::vector<Input> random_jobs(unsigned seed, int count, const Json& stack) {
  std::mt19937 random(seed);
  const auto any = [&](const Json& choices) { return choices[random() % choices.size()]; };
  std::vector<Input> jobs;
  for (int i = 0; i < count; ++i) {
    Input job({{"platform", any({"abci", "fugaku", "perlmutter", "selene"})},
               {"workload", any({"cosmoflow", "resnet18", "alexnet", "vgg11"})},
               {"stack", stack},
               {"nodes", 1 + random() % 48},
               {"local_batch", any({1, 2, 8})},
               {"placement", any({"block", "cyclic"})},
               {"sync",
                {{"overlap", any({true, false})},
                 {"bucket", any({"1 MB", "25 MB", "1 GB"})},
                 {"algorithm", any({"default", "ring"})}}}},
              "");
    change(job, "platform.network.link_bandwidth", any({"x0.01", "x0.1", "x1", "x10"}), "");
    change(job, "platform.network.latency", any({"x1", "x100"}), "");
    jobs.push_back(job);
  }
  return jobs;
}

TEST(ExploreProperties, BetterHardwareNeverLengthensAnIdealStep) {
  const std::vector<Input> jobs = random_jobs(1, 60, "ideal");
  const auto before = predict_each(jobs, Calibration::shipped(), {.intervals = false});
  std::mt19937 random(2);
  for (const std::string path :
       {"network.link_bandwidth", "network.latency", "node.device.peak", "node.device.memory_bandwidth"}) {
    std::vector<Input> better = jobs;
    for (Input& job : better) {
      const double factor = 1.01 + static_cast<double>(random() % 300) / 100;
      change(job, "platform." + path, fmt::format("x{}", path == "network.latency" ? 1 / factor : factor), "");
    }
    const auto after = predict_each(better, Calibration::shipped(), {.intervals = false});
    std::size_t shortened = 0;
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      ASSERT_EQ(before[i].error + after[i].error, "");
      const double ratio = (after[i].answer.fields.at("step_s") / before[i].answer.fields.at("step_s")).value();
      EXPECT_LE(ratio, 1 + 1e-9) << better[i].json().dump();
      shortened += ratio < 1 - 1e-9 ? 1 : 0;
    }
    EXPECT_GT(shortened, jobs.size() / 3) << path;
  }
}

TEST(ExploreProperties, ARealStepFallsSmoothlyAsLayersStopBeingBoundByMemory) {
  std::vector<Input> jobs;
  for (int rate = 300; rate < 1200; rate += 6) {
    change(jobs.emplace_back(json_input(R"({"platform": "selene", "workload": "deepcam", "nodes": 1})")),
           "platform.node.device.memory_bandwidth", fmt::format("{} GB/s", rate), "");
  }
  const auto all = predict_each(jobs, Calibration::shipped(), {.intervals = false});
  for (std::size_t i = 1; i < all.size(); ++i) {
    const double ratio = (all[i].answer.fields.at("step_s") / all[i - 1].answer.fields.at("step_s")).value();
    EXPECT_THAT(ratio, testing::AllOf(testing::Gt(0.98), testing::Lt(1))) << i;
  }
}

TEST(ExploreProperties, ABreakdownSumsToItsTotal) {
  for (const Json& stack : {Json("ideal"), Json()}) {
    for (const Predicted& job : predict_each(random_jobs(3, 60, stack), Calibration::shipped(), {.intervals = false})) {
      ASSERT_EQ(job.error, "");
      const Json& result = job.answer.result;
      for (const auto& [whole, field] : {std::pair{"step", "step_s"}, {"run", "time_to_train_s"}}) {
        double sum = 0;
        for (const Json& part : result["breakdown"][whole]) {
          EXPECT_GE(part, 0) << result.dump();
          sum += part.get<double>();
        }
        EXPECT_NEAR(sum / result[field].get<double>(), 1, 1e-9) << result.dump();
      }
    }
  }
}

}  // namespace
}  // namespace epochcast::tests
