// A user's rows win over the priors, and stay theirs.
#include "tests/own_rows.hpp"

#include "studies/calibration/validate.hpp"
#include "studies/predict/run_prediction.hpp"

namespace epochcast::tests {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const Json kOnEos = {
    {"platform", "eos"}, {"workload", "resnet50"}, {"stack", "our-code"}, {"precision", "bf16"}, {"local_batch", 128}};
const Json kOnAbci = {{"platform", "abci"},
                      {"workload", "resnet50"},
                      {"stack", "our-code"},
                      {"precision", "mixed-fp16"},
                      {"local_batch", 128}};
constexpr std::string_view kGrowingSteps = "nodes,step_s\n1,0.071\n2,0.076\n4,0.082\n8,0.089\n16,0.096\n32,0.104\n";

Json allreduce_on(const Json& platform) {
  return {{"platform", platform}, {"op", "allreduce"}, {"bytes", 100'000'000}};
}
constexpr std::string_view kHalfSpeed = "nodes,time_us\n2,19900\n4,33400\n8,34800\n";

/// Predictions that rest on what others measured, on machines with the same devices and on others.
void expect_others_unmoved(const Calibration& calibration) {
  const std::vector<Json> questions{{{"platform", "fugaku"}, {"workload", "cosmoflow"}, {"nodes", 512}},
                                    {{"platform", "selene"}, {"workload", "deepcam"}, {"nodes", 128}},
                                    {{"platform", "abci"}, {"workload", "cosmoflow"}, {"nodes", 64}},
                                    {{"platform", "juwels-booster"}, {"workload", "deepcam"}, {"nodes", 64}},
                                    Input(allreduce_on("selene"), "").with("nodes", 16, "").json()};
  for (const Json& question : questions) {
    const Json before = answer_to(question, Json::object(), Calibration::shipped());
    const Json after = answer_to(question, Json::object(), calibration);
    ASSERT_FALSE(before["intervals"].empty()) << before;
    for (const auto& [field, interval] : before["intervals"].items()) {
      for (const int end : {0, 1}) {
        EXPECT_NEAR(after["intervals"][field][end].get<double>(), interval[end].get<double>(),
                    1e-9 * interval[end].get<double>())
            << question << field;
      }
    }
  }
}

TEST(OwnRows, ATrendIsFollowedNamedAndDoubtedMoreWithTheDistance) {
  const OwnCalibration mine(kOnEos, kGrowingSteps);
  for (const Input& row : rows_of(kOnEos, kGrowingSteps)) {
    const Json result = answer_to(row.json(), Json::object(), mine.calibration);
    EXPECT_NEAR(result["step_s"].get<double>() / row.at("step_s").number(), 1, 0.03);
  }
  const auto on = [&](int nodes) { return answer_to(kOnEos, {{"nodes", nodes}}, mine.calibration); };
  const Json far = on(256);
  EXPECT_GT(far["intervals"]["step_s"][0], 0.104);
  EXPECT_TRUE(holds(far, "step_s", 0.104 * std::pow(0.104 / 0.096, 3)));
  EXPECT_GT(interval_ratio(far, "step_s"), 1.05 * interval_ratio(on(64), "step_s"));
  EXPECT_GT(interval_ratio(on(64), "step_s"), 1.05 * interval_ratio(on(32), "step_s"));

  EXPECT_THAT(mine.table()["outliers"], IsEmpty());
  EXPECT_THAT(mine.table()["unexplained"][0].get<std::string>(),
              AllOf(HasSubstr("from 1 node to 32 nodes the step grows"), HasSubstr("noisy nodes")));
  EXPECT_THAT(far["warnings"].dump(), HasSubstr("cannot explain"));
  double parts = 0;
  for (const Json& part : far["breakdown"]["step"]) parts += part.get<double>();
  EXPECT_NEAR(parts, far["step_s"], 1e-9);
  EXPECT_GT(far["breakdown"]["step"]["unexplained_s"], 0.02);
  expect_others_unmoved(mine.calibration);
}

TEST(OwnRows, OnAnotherMachineTheTrendMayBeTheCodesOrNot) {
  const Calibration mine = OwnCalibration(kOnEos, kGrowingSteps).calibration;
  const auto share_unexplained = [&](const char* platform) {
    const Json result = answer_to(kOnEos, {{"platform", platform}, {"nodes", 32}}, mine);
    return -std::log(1 - result["breakdown"]["step"]["unexplained_s"].get<double>() / result["step_s"].get<double>());
  };
  EXPECT_NEAR(share_unexplained("selene") / share_unexplained("eos"), 0.5, 0.01);
}

TEST(OwnRows, EvaluationsStagingAndEpochsAreLearntToo) {
  const Json job = {
      {"platform", "selene"}, {"workload", "deepcam"}, {"stack", "dc-nv-22.08"}, {"staging", "local-ssd"}};
  std::string table = "nodes,eval_s,staging_s,epochs\n";
  for (const int nodes : {16, 32, 64}) {
    const Json usual = answer_to(job, {{"nodes", nodes}}, Calibration::shipped());
    table += fmt::format("{},{},{},{}\n", nodes, 2 * usual["eval_s"].get<double>(),
                         2 * usual["staging_s"].get<double>(), 1.3 * usual["epochs"].get<double>());
  }
  const Json before = answer_to(job, {{"nodes", 32}}, Calibration::shipped());
  const Json after = answer_to(job, {{"nodes", 32}}, OwnCalibration(job, table).calibration);
  for (const auto& [field, factor] : {std::pair("eval_s", 2.0), {"staging_s", 2.0}, {"epochs", 1.3}}) {
    EXPECT_NEAR(after[field].get<double>() / before[field].get<double>(), factor, 0.08 * factor) << field;
    EXPECT_LT(interval_ratio(after, field), interval_ratio(before, field)) << field;
  }
}

TEST(OwnRows, RunsThatTheModelExplainsMakeAGoodFitAndScatteredOnesAPoorOne) {
  std::string explained = "nodes,step_s\n";
  for (const int nodes : {2, 4, 8, 16})
    explained += fmt::format(
        "{},{}\n", nodes, 1.3 * answer_to(kOnAbci, {{"nodes", nodes}}, Calibration::shipped())["step_s"].get<double>());
  const OwnCalibration good(kOnAbci, explained);
  EXPECT_EQ(good.table()["verdict"]["grade"], "good");
  EXPECT_THAT(good.table()["learnt"][0].get<std::string>(), HasSubstr("a step takes 30% longer than expected"));
  EXPECT_THAT(good.notes.warnings, IsEmpty());

  const OwnCalibration poor(kOnAbci, "nodes,step_s\n4,0.15\n4,0.3\n4,0.21\n8,0.33\n8,0.14\n8,0.2\n");
  EXPECT_EQ(poor.table()["verdict"]["grade"], "poor");
  EXPECT_THAT(poor.notes.warnings, Contains(HasSubstr("is poor")));
  EXPECT_GT(interval_ratio(answer_to(kOnAbci, {{"nodes", 8}}, poor.calibration), "step_s"), 2);
}

TEST(OwnRows, OneRunOutweighsThePriorsAndEvenTheRunsOfOthers) {
  for (const Json& job : {kOnAbci, Json{{"platform", "selene"}, {"workload", "deepcam"}, {"stack", "dc-nv-22.08"}}}) {
    for (const double factor : {0.8, 3.0}) {
      const double step = factor * answer_to(job, {{"nodes", 16}}, Calibration::shipped())["step_s"].get<double>();
      const OwnCalibration mine(job, fmt::format("nodes,step_s\n16,{}\n", step));
      const Json result = answer_to(job, {{"nodes", 16}}, mine.calibration);
      EXPECT_NEAR(result["step_s"].get<double>() / step, 1, 0.01) << job;
      EXPECT_LT(interval_ratio(result, "step_s"), 1.08);
      EXPECT_EQ(mine.table()["verdict"]["grade"], "unchecked");
    }
  }
}

TEST(OwnRows, AWholeTableThatIsFarOffIsBelievedAndSaidToBe) {
  const auto usual = [](int nodes) {
    return answer_to(kOnAbci, {{"nodes", nodes}}, Calibration::shipped())["step_s"].get<double>();
  };
  for (const double factor : {0.03, 1000.0}) {
    const OwnCalibration mine(kOnAbci, fmt::format("nodes,step_s\n1,{}\n2,{}\n4,{}\n", factor * usual(1),
                                                   factor * usual(2), factor * usual(4)));
    EXPECT_THAT(mine.table()["outliers"], IsEmpty());
    EXPECT_THAT(mine.table()["learnt"][0].get<std::string>(), HasSubstr("far off: check the unit"));
    EXPECT_NEAR(answer_to(kOnAbci, {{"nodes", 32}}, mine.calibration)["step_s"].get<double>() / usual(32) / factor, 1,
                0.05);
  }
}

TEST(OwnRows, TheSlowerAStackOrMachineWasMeasuredTheSlowerItsOtherJobs) {
  const Json own_stack = Input(kOnAbci, "").with("nodes", 1, "").json();
  const Json own_machine = {
      {"platform", invented_machine()}, {"workload", "resnet50"}, {"nodes", 1}, {"local_batch", 128}};
  const Json other_job = {{"workload", "vgg16"}, {"local_batch", 32}};
  for (const Json& job : {own_stack, own_machine}) {
    const double usual = answer_to(job, Json::object(), Calibration::shipped())["step_s"];
    const double usual_other = answer_to(job, other_job, Calibration::shipped())["step_s"];
    double last_slowdown = 1;
    for (const double factor : {3.0, 6.0, 10.0, 30.0}) {
      const OwnCalibration mine(job, fmt::format("step_s\n{}\n", factor * usual));
      const Json result = answer_to(job, other_job, mine.calibration);
      const double slowdown = result["step_s"].get<double>() / usual_other;
      EXPECT_GT(slowdown, last_slowdown) << job << factor;
      last_slowdown = slowdown;
      if (factor < 30) continue;
      // So large a factor may be the workload's or not, so about half of it carries, in the logarithm.
      EXPECT_NEAR(std::log(slowdown) / std::log(factor), 0.5, 0.05) << job;
      EXPECT_TRUE(holds(result, "step_s", 0.7 * factor * usual_other)) << job;
      expect_others_unmoved(mine.calibration);
    }
  }
}

TEST(OwnRows, AWorkloadThatIsFarOffIsSlowerOnOtherMachinesToo) {
  const Json job = Json::parse(R"({"platform": "abci", "stack": "generic", "nodes": 1, "local_batch": 1,
      "workload": {"name": "our-net", "train_samples": 1000, "sample_size": "1 kB",
                   "layers": [{"op": "timed", "forward": "30 ms", "backward": "70 ms", "gradient": "1 MB"}]}})");
  const Json elsewhere = {{"platform", "selene"}};
  const double usual = answer_to(job, Json::object(), Calibration::shipped())["step_s"];
  const double usual_elsewhere = answer_to(job, elsewhere, Calibration::shipped())["step_s"];
  const OwnCalibration mine(job, fmt::format("step_s\n{}\n", 30 * usual));
  const double slowdown = answer_to(job, elsewhere, mine.calibration)["step_s"].get<double>() / usual_elsewhere;
  EXPECT_NEAR(std::log(slowdown) / std::log(30), 0.5, 0.05);
  expect_others_unmoved(mine.calibration);
}

TEST(OwnRows, LinksAtHalfTheirStatedRateAreBelieved) {
  const Json call = allreduce_on(invented_machine());
  const OwnCalibration mine(call, kHalfSpeed);
  for (const Input& row : rows_of(call, kHalfSpeed)) {
    const double measured = 1e-6 * row.at("time_us").number();
    const Json result = answer_to(row.json(), Json::object(), mine.calibration);
    EXPECT_NEAR(result["time_s"].get<double>() / measured, 1, 0.05);
    EXPECT_TRUE(holds(result, "time_s", measured));
  }
  EXPECT_THAT(mine.table()["learnt"][0].get<std::string>(), HasSubstr("links that run below their rate"));
  const Json job = {{"platform", invented_machine()}, {"workload", "vgg16"}, {"nodes", 8}, {"local_batch", 16}};
  EXPECT_GT(answer_to(job, Json::object(), mine.calibration)["step_s"],
            1.5 * answer_to(job, Json::object(), Calibration::shipped())["step_s"].get<double>());
  expect_others_unmoved(mine.calibration);
}

/// A table with a bad row in it gives what it gives without.
void expect_set_aside(const Json& shared, const std::string& before, const std::string& bad, const std::string& after,
                      const char* field) {
  const OwnCalibration with(shared, before + bad + after);
  const OwnCalibration without(shared, before + after);
  const std::string place = fmt::format("mine.csv: line {}", std::ranges::count(before, '\n') + 1);
  EXPECT_THAT(with.notes.warnings, Contains(AllOf(HasSubstr(place), HasSubstr("left out")))) << bad;
  EXPECT_EQ(with.table()["outliers"][0]["id"], place);
  const Json larger = {{"nodes", 64}};
  EXPECT_EQ(answer_to(shared, larger, with.calibration)["intervals"][field],
            answer_to(shared, larger, without.calibration)["intervals"][field])
      << bad;
  expect_others_unmoved(with.calibration);
}

TEST(OwnRows, ABadRowIsNamedAndChangesNoInterval) {
  const std::string head = "devices,train_epoch_s\n";
  for (const char* bad : {"32,55000\n", "32,0.92\n", "32,550\n", "32,85\n"})
    expect_set_aside(kOnAbci, head + "8,205\n16,105\n", bad, "64,29\n", "train_epoch_s");
  expect_set_aside(kOnAbci, head, "8,3.42\n", "16,105\n32,55\n64,29\n", "train_epoch_s");
  expect_set_aside(kOnAbci, head + "8,205\n16,105\n32,55\n", "64,290\n", "", "train_epoch_s");
  expect_set_aside(allreduce_on("summit"), "nodes,time_us\n2,6000\n4,8000\n", "8,9.3\n", "16,10000\n", "time_s");
}

TEST(OwnRows, ABadRowChangesNoIntervalOfAFitFromThePriorsEither) {
  const OwnCalibration with(kOnAbci, "devices,train_epoch_s\n8,205\n16,105\n64,29\n32,55000\n", Calibration());
  const OwnCalibration without(kOnAbci, "devices,train_epoch_s\n8,205\n16,105\n64,29\n", Calibration());
  EXPECT_THAT(with.notes.warnings, Contains(HasSubstr("mine.csv: line 5")));
  EXPECT_EQ(answer_to(kOnEos, {{"nodes", 8}}, with.calibration)["intervals"],
            answer_to(kOnEos, {{"nodes", 8}}, without.calibration)["intervals"]);
}

TEST(OwnRows, ASlowCodeIsNoOutlierAmongTheRunsOfAnother) {
  const Json job = Input(kOnAbci, "").with("nodes", 1, "").json();
  const OwnCalibration mine(job, "stack,nodes,step_s\nquick,1,0.15\nquick,2,0.16\nquick,4,0.165\nslow,1,2.5\n");
  EXPECT_THAT(mine.notes.warnings, Not(Contains(HasSubstr("left out"))));
  EXPECT_NEAR(answer_to(job, {{"stack", "slow"}}, mine.calibration)["step_s"], 2.5, 0.05);
}

TEST(OwnRows, TheLargestRunMayMeetSomethingRealAndIsKept) {
  const OwnCalibration mine(kOnAbci, "nodes,step_s\n2,0.165\n4,0.167\n8,0.169\n16,0.32\n");
  EXPECT_THAT(mine.notes.warnings, Not(Contains(HasSubstr("left out"))));
  EXPECT_THAT(mine.notes.warnings, Contains(AllOf(HasSubstr("line 5"), HasSubstr("It was kept"))));
  EXPECT_TRUE(holds(answer_to(kOnAbci, {{"nodes", 16}}, mine.calibration), "step_s", 0.32));
}

TEST(OwnRows, RunsWithNoStackAreOfTheirMachineAlone) {
  const Json job = {{"platform", "summit"}, {"workload", "deepcam"}, {"local_batch", 2}};
  const OwnCalibration mine(job, "nodes,train_epoch_s\n16,420\n32,215\n64,112\n");
  EXPECT_NEAR(answer_to(job, {{"nodes", 32}}, mine.calibration)["train_epoch_s"], 215, 4);
  EXPECT_THAT(mine.table()["measurements"][0]["assumed"]["stack"].get<std::string>(), HasSubstr("dc-nv-23.09"));
  EXPECT_THAT(mine.notes.warnings, Contains(HasSubstr("taken for dc-nv-23.09")));
  expect_others_unmoved(mine.calibration);
}

TEST(OwnRows, ALogsStepIsFittedAndAnEpochOfAnotherLengthIsPointedOut) {
  constexpr std::string_view kBar = "nodes,step_s,steps,train_epoch_s\n1,0.2,400,20\n";
  const OwnCalibration mine(kOnAbci, kBar);
  EXPECT_THAT(mine.notes.warnings, Contains(HasSubstr("its epoch has about 51200 samples")));
  EXPECT_NEAR(answer_to(kOnAbci, {{"nodes", 1}}, mine.calibration)["step_s"], 0.2, 0.002);
  const OwnCalibration told(Input(kOnAbci, "").with("train_samples", 51200, "").json(), kBar);
  EXPECT_THAT(told.notes.warnings, IsEmpty());
  EXPECT_NEAR(answer_to(kOnAbci, {{"nodes", 1}}, told.calibration)["train_epoch_s"], 20, 0.2);
}

TEST(OwnRows, ARepeatedRowCountsOnceAndARepeatedRunTellsTheNoise) {
  const auto width = [](const OwnCalibration& mine) {
    return interval_ratio(answer_to(kOnAbci, {{"nodes", 4}}, mine.calibration), "step_s");
  };
  const OwnCalibration once(kOnAbci, "nodes,step_s\n4,0.17\n");
  const OwnCalibration copied(kOnAbci, "nodes,step_s,notes\n4,0.17,a\n4,0.170,b\n");
  EXPECT_THAT(copied.notes.warnings, Contains(HasSubstr("mine.csv: line 3 repeats mine.csv: line 2")));
  EXPECT_EQ(width(copied), width(once));
  const OwnCalibration again(kOnAbci, "nodes,step_s\n4,0.17\n", once.calibration);
  EXPECT_THAT(again.notes.warnings, Contains(HasSubstr("repeated")));
  EXPECT_EQ(width(again), width(once));
  EXPECT_GT(width(OwnCalibration(kOnAbci, "nodes,step_s\n4,0.17\n4,0.185\n4,0.158\n4,0.176\n")), 1.05 * width(once));
}

TEST(OwnRows, TheShippedFitHasNoPlatformWithoutAName) {
  const Calibration mine = OwnCalibration(kOnEos, kGrowingSteps).calibration;
  EXPECT_FALSE(mine.is_as_shipped("runs"));
  EXPECT_TRUE(mine.is_as_shipped("collectives"));
  EXPECT_FALSE(Calibration().is_as_shipped("runs"));
  const Calibration shipped = Calibration::shipped();
  for (const char* domain : {"runs", "collectives"}) {
    ASSERT_FALSE(shipped.posterior(domain).estimates.empty());
    for (const Posterior::Estimate& each : shipped.posterior(domain).estimates)
      EXPECT_THAT(each.parameter->name, Not(HasSubstr("unnamed")));
  }
}

TEST(OwnRows, TwoPlatformsWithoutANameAreTwoMachines) {
  const Scratch scratch;
  const std::string sheet = invented_machine(R"({"name": null})").dump();
  const std::string slow = scratch.write("slow.json", sheet);
  const std::string quick = scratch.write("quick.json", sheet);
  const Json job = {{"workload", "resnet50"}, {"stack", "our-code"}, {"local_batch", 128}, {"nodes", 4}};
  const OwnCalibration mine(job, fmt::format("platform,step_s\n{},0.3\n{},0.2\n", slow, quick));
  EXPECT_NEAR(answer_to(job, {{"platform", slow}}, mine.calibration)["step_s"], 0.3, 0.006);
  EXPECT_NEAR(answer_to(job, {{"platform", quick}}, mine.calibration)["step_s"], 0.2, 0.004);
  const Json what_if = {{"platform", slow}, {"platform.network.latency", "1.1 us"}};
  EXPECT_NEAR(answer_to(job, what_if, mine.calibration)["step_s"], 0.3, 0.006);

  const Input inline_job = Input(job, "").with("platform", invented_machine(R"({"name": null})"), "");
  const auto name_of_platform = [](const Input& of) {
    return predict(of, Calibration()).run->scenario.platform.calibrated_as;
  };
  EXPECT_EQ(name_of_platform(inline_job.with("platform.network.latency", "2 us", "--set")),
            name_of_platform(inline_job));
}

TEST(OwnRows, ADataSheetLearnsFromAMeasuredMachineWithItsDeviceAndTransport) {
  const Json twin = invented_machine(R"({"name": "egret-2", "nodes": 1024})");
  const Json other = invented_machine(R"({"name": "egret-3", "network": {"transport": "roce"}})");
  const auto growth = [](const Json& row, const Json& platform, const char* field, const Calibration& calibration) {
    const Json place = {{"platform", nullptr}};
    const Json asked = Input(row, "").merged({place, ""}).with("platform", platform, "").with("nodes", 4, "").json();
    return answer_to(asked, Json::object(), calibration)[field].get<double>() /
           answer_to(asked, Json::object(), Calibration::shipped())[field].get<double>();
  };
  const Json call = allreduce_on(invented_machine());
  const Calibration links = OwnCalibration(call, kHalfSpeed).calibration;
  EXPECT_GT(growth(call, twin, "time_s", links), std::sqrt(growth(call, invented_machine(), "time_s", links)));
  EXPECT_EQ(growth(call, other, "time_s", links), 1);

  const Json job = {
      {"platform", invented_machine()}, {"workload", "deepcam"}, {"stack", "dc-nv-22.08"}, {"local_batch", 2}};
  const double step = 1.5 * answer_to(job, {{"nodes", 4}}, Calibration::shipped())["step_s"].get<double>();
  const Calibration runs = OwnCalibration(job, fmt::format("nodes,step_s\n4,{}\n", step)).calibration;
  EXPECT_NEAR(growth(job, twin, "step_s", runs), std::pow(1.5, 0.8), 0.05);
  EXPECT_EQ(growth(job, other, "step_s", runs), 1);
}

TEST(OwnRows, TheStackKeepsThePrecisionAndTheBatchThatWereMeasured) {
  const Calibration weak = OwnCalibration(kOnEos, kGrowingSteps).calibration;
  for (const char* platform : {"eos", "selene"}) {
    const Json result = answer_to({{"platform", platform}, {"workload", "resnet50"}}, {{"nodes", 8}}, weak);
    EXPECT_EQ(result["stack"], "our-code");
    EXPECT_EQ(result["precision"], "bf16");
    EXPECT_EQ(result["local_batch"], 128);
    EXPECT_THAT(result["defaults"]["precision"].get<std::string>(), HasSubstr("as in your runs"));
  }
  const Json job = {{"platform", "abci"}, {"workload", "resnet50"}, {"stack", "our-code"}};
  const Calibration strong = OwnCalibration(job, "nodes,global_batch,step_s\n2,768,0.3\n4,768,0.16\n").calibration;
  EXPECT_EQ(answer_to(job, {{"nodes", 8}}, strong)["global_batch"], 768);
  EXPECT_EQ(answer_to(job, {{"nodes", 5}}, strong)["local_batch"], 48);
  EXPECT_EQ(answer_to(job, {{"nodes", 8}, {"local_batch", 64}}, strong)["local_batch"], 64);
}

TEST(OwnRows, AnotherBatchOrPrecisionIsInMoreDoubtThanThoseMeasured) {
  const Calibration mine = OwnCalibration(kOnEos, kGrowingSteps).calibration;
  const auto width = [&](const Json& changes) {
    return interval_ratio(answer_to(Input(kOnEos, "").with("nodes", 8, "").json(), changes, mine), "step_s");
  };
  EXPECT_GT(width({{"local_batch", 32}}), 1.5 * width(Json::object()));
  EXPECT_GT(width({{"precision", "fp32"}}), 1.25 * width(Json::object()));
}

TEST(OwnRows, CrossValidationFitsThemAsCalibrateDoes) {
  const std::vector<Input> rows = rows_of(kOnEos, kGrowingSteps);
  const Calibration without_last = OwnCalibration(std::vector(rows.begin(), rows.end() - 1)).calibration;
  const double expected = answer_to(kOnEos, {{"nodes", 32}}, without_last)["step_s"];
  for (const Calibration& start : {Calibration::shipped(), OwnCalibration(rows).calibration}) {
    Notes notes;
    const Json result = validate(rows, start, true, notes);
    const auto last =
        std::ranges::find_if(result["rows"], [](const Json& row) { return row["id"] == "mine.csv: line 7"; });
    EXPECT_NEAR((*last)["predicted"], expected, 1e-9);
  }
}

}  // namespace
}  // namespace epochcast::tests
