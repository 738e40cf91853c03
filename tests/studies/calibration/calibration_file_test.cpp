#include "studies/calibration/calibration_file.hpp"

#include "core/input/table.hpp"
#include "tests/own_rows.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

const Json kEgretJob = {
    {"platform", invented_machine()}, {"workload", "resnet50"}, {"stack", "our-code"}, {"local_batch", 64}};
constexpr std::string_view kEgretRuns = "nodes,step_s\n1,0.2\n2,0.22\n4,0.23\n";

Input file_of(const Calibration& calibration) { return Input::parse(calibration_to_text(calibration), "mine.json"); }

void expect_same_interval(const Calibration& a, const Calibration& b) {
  for (const int end : {0, 1}) {
    const auto at = [&](const Calibration& of) {
      return answer_to(kEgretJob, {{"nodes", 64}}, of)["intervals"]["step_s"][end].get<double>();
    };
    EXPECT_NEAR(at(a) / at(b), 1, 1e-3);
  }
}

TEST(CalibrationFile, HoldsTheRowsAndWhatTheyChanged) {
  const Calibration mine = OwnCalibration(kEgretJob, kEgretRuns).calibration;
  EXPECT_LT(calibration_to_text(mine).size(), 30'000);
  const Input file = file_of(mine);
  EXPECT_EQ(file.json()["rows"][2]["cells"]["step_s"], "0.23");
  EXPECT_EQ(file.json()["files"], Json::array({invented_machine()}));
  const Calibration opened = open_calibration(file);
  EXPECT_EQ(opened.warning(), "");
  expect_same_interval(opened, mine);
}

TEST(CalibrationFile, AnotherReleaseFitsItAgainWithoutTheFilesThatTheRowsNamed) {
  for (const Calibration& start : {Calibration::shipped(), Calibration()}) {
    Calibration mine;
    {
      const Scratch scratch;
      scratch.write("parts/gpu.json", R"({"schema": 1, "extends": "a100-sxm4-40gb"})");
      scratch.write("parts/base.json", invented_machine(R"({"node": {"device": "gpu.json"}})").dump());
      const std::string platform = scratch.write("egret.json", R"({"schema": 1, "extends": "parts/base.json"})");
      mine = OwnCalibration(Input(kEgretJob, "").with("platform", platform, "").json(), kEgretRuns, start).calibration;
    }
    // What the other release made of the rows must not matter.
    const char* fitted = has_own_fit(mine) ? "own" : "domains";
    const Input stale = file_of(mine).with("model", "another", "mine.json").with(fitted, "of no use", "mine.json");
    const Calibration opened = open_calibration(stale);
    EXPECT_THAT(opened.warning(), HasSubstr("its rows were fitted again"));
    expect_same_interval(opened, mine);
    EXPECT_EQ(open_calibration(file_of(opened)).warning(), "");
  }
}

TEST(CalibrationFile, RowsAddedLaterGiveWhatAllGiveAtOnce) {
  const Json call = {{"platform", invented_machine()}, {"op", "allreduce"}, {"bytes", 100'000'000}};
  std::vector<Input> rows = rows_of(call, "nodes,time_us\n2,19900\n4,33400\n");
  const Calibration first = open_calibration(file_of(OwnCalibration(kEgretJob, kEgretRuns).calibration));
  const Calibration in_turn = open_calibration(file_of(OwnCalibration(rows, first).calibration));
  std::ranges::move(rows_of(kEgretJob, kEgretRuns), std::back_inserter(rows));
  expect_same_interval(in_turn, OwnCalibration(rows).calibration);
}

TEST(CalibrationFile, ARowWithNoStackKeepsTheOneThatItWasTakenFor) {
  const Json bare = {{"platform", invented_machine()}, {"workload", "resnet50"}};
  const Calibration first = OwnCalibration(kEgretJob, kEgretRuns).calibration;
  const Calibration second = OwnCalibration(bare, "nodes,step_s\n8,0.24\n", first).calibration;
  const Calibration third = OwnCalibration(bare, "stack,nodes,step_s\nother-code,8,0.9\n", second).calibration;
  const Json cells = file_of(third).json()["rows"][3]["cells"];
  EXPECT_EQ(cells["stack"], "our-code");
  EXPECT_EQ(cells["local_batch"], 64);
}

TEST(CalibrationFile, AFitOnTopOfAPooledOneHoldsThatToo) {
  const Json on_abci = Input(kEgretJob, "").with("platform", "abci", "").json();
  const Calibration pooled = open_calibration(file_of(OwnCalibration(on_abci, kEgretRuns, Calibration()).calibration));
  const Calibration mine = OwnCalibration(kEgretJob, kEgretRuns, pooled).calibration;
  const Calibration opened = open_calibration(file_of(mine));
  expect_same_interval(opened, mine);
  EXPECT_EQ(answer_to(on_abci, {{"nodes", 8}}, opened)["step_s"], answer_to(on_abci, {{"nodes", 8}}, pooled)["step_s"]);
}

TEST(CalibrationFile, OneInFormatThreeOpensAsItIsAndKeepsItsUnnamedMachine) {
  const Calibration opened = open_calibration(json_input(R"({"schema": 3, "version": "0.3.0", "domains": {"runs":
      {"parameters": [{"name": "runs.platform.unnamed.compute", "value": 0.5, "prior_sd": 0.11}]}}})"));
  EXPECT_EQ(opened.warning(), "");
  const auto compute_s = [](const Calibration& calibration) {
    const Input job = Input(kEgretJob, "").with("platform.name", nullptr, "");
    return predicted(job, calibration)["breakdown"]["step"]["compute_s"].get<double>();
  };
  EXPECT_NEAR(compute_s(opened) / compute_s(Calibration()), std::exp(0.5), 0.05);
}

TEST(CalibrationFile, ADamagedOneIsRefusedWithItsField) {
  const Input file = file_of(OwnCalibration(kEgretJob, kEgretRuns).calibration);
  const auto refused = [](const Input& damaged) { return refusal([&] { return open_calibration(damaged); }); };
  EXPECT_THAT(refused(file.with("start", "theirs", "mine.json")), HasSubstr("mine.json: start"));
  EXPECT_THAT(refused(file.with("own.runs.parameters.0.shift", 1e9, "mine.json")), HasSubstr("shift: is a logarithm"));
  const Input stale = file.with("model", "another", "mine.json");
  EXPECT_THAT(refused(stale.with("files", Json::array(), "mine.json")), HasSubstr("file"));
  EXPECT_THAT(refused(stale.with("rows.0.cells.nodes", "many", "mine.json")),
              AllOf(HasSubstr("mine.json: rows"), HasSubstr("mine.csv: line 2: nodes")));
}

}  // namespace
}  // namespace epochcast::tests
