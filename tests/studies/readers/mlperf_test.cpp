#include <map>

#include "core/input/table.hpp"
#include "core/input/text.hpp"
#include "tests/studies/readers/mlperf_records.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

std::string run_of_seconds(double seconds, double offset, std::string_view settings = "0 seed=1") {
  return mllog(
      fmt::format("{1}, 0 run_start, 0 epoch_start 1, 1 epoch_stop 1, 1 epoch_start 2, {0} epoch_stop 2, {0} run_stop",
                  seconds, settings),
      offset);
}

TEST(MlperfLogs, OneRunByHand) {
  const Reading reading = read_text(sample_log("mlperf.txt"), R"({"platform": "abci"})");
  const Json expected = Json::parse(R"({"platform": "abci", "workload": "cosmoflow", "nodes": 8, "devices": 32,
      "local_batch": 2, "epochs": 3, "staging_s": 30, "staging_timed": true, "startup_s": 2, "first_epoch_s": 20,
      "train_epoch_s": 11, "eval_s": 2, "first_cycle_s": 24, "epoch_cycle_s": 12, "time_to_train_s": 82})");
  for (const auto& [key, value] : expected.items()) EXPECT_EQ(reading.rows.at(0).at(key), value) << key;
  EXPECT_EQ(reading.warnings, "");
}

TEST(MlperfLogs, TrainingAfterRunStopIsCut) {
  const Reading reading =
      read_text(run_of_seconds(3, 0) + mllog("4 epoch_start 3, 90 epoch_stop 3, 90 epoch_start 4, 190 epoch_stop 4"));
  EXPECT_EQ(reading.column("epochs"), "2");
  EXPECT_EQ(reading.column("train_epoch_s"), "2");
}

TEST(MlperfLogs, EvaluationOnOtherDevicesIsPairedByEpoch) {
  const Reading reading = read_text(
      mllog("0 run_start, 0 epoch_start 1, 20 eval_start 1, 20 epoch_start 2, 25 eval_stop 1, 25 eval_error=NaN 1, 25 "
            "epoch_stop 1,"
            "30 eval_start 2, 30 epoch_start 3, 33 eval_stop 2, 33 epoch_stop 2, 40 eval_start 3, 40 epoch_start 4,"
            "43 eval_stop 3, 43 run_stop"));
  EXPECT_EQ(reading.column("train_epoch_s"), "10");
  EXPECT_EQ(reading.column("eval_s"), "3");
  EXPECT_EQ(reading.column("epochs"), "3");
  EXPECT_EQ(reading.warnings, "");
}

TEST(MlperfLogs, StagingBeforeRunStartIsNotTimed) {
  const Reading reading = read_text(run_of_seconds(300, 0, "-35 staging_start, -5 staging_stop"));
  EXPECT_EQ(reading.column("staging_s"), "30");
  EXPECT_EQ(reading.column("staging_timed"), "false");
  EXPECT_EQ(reading.column("startup_s"), "0");
  EXPECT_EQ(reading.column("time_to_train_s"), "300");
}

TEST(MlperfLogs, PausesInsideAnEpochAreSubtracted) {
  const Reading reading = read_text(mllog(
      R"(0 submission_benchmark="deepcam", 0 global_batch_size=8, 0 run_start, 0 epoch_start 1 0, 15 epoch_stop 1 10,)"
      "15 epoch_start 2 10, 17 eval_start 2, 20 eval_stop 2, 20 save_start 2, 21 save_stop 2, 29 epoch_stop 2 20,"
      "29 epoch_start 3 20, 34 eval_start 3, 37 eval_stop 3, 37 epoch_stop 3 25, 37 run_stop"));
  EXPECT_EQ(reading.column("train_epoch_s"), "10");
  EXPECT_EQ(reading.column("epochs"), "2.5");
  EXPECT_EQ(reading.column("samples_per_epoch"), "80");
}

TEST(MlperfLogs, SeveralEvaluationsInAnEpochAreAllSubtracted) {
  for (const std::string_view benchmark : {"cosmoflow", "resnet", "mine"}) {
    // Three times 20 s of training and 4 s of evaluation, and the run ends with the first of the fourth epoch.
    std::string records = fmt::format(
        R"(0 submission_benchmark="{}", 0 global_batch_size=50, 0 train_samples=6000, 0 number_of_nodes=2, 0 run_start)",
        benchmark);
    for (int part = 0; part < 10; ++part) {
      const int epoch = 1 + part / 3;
      if (part % 3 == 0) records += fmt::format(", {} epoch_start {}", 24 * part, epoch);
      records += fmt::format(", {0} eval_start {2}, {1} eval_stop {2}", 24 * part + 20, 24 * part + 24, epoch);
      if (part % 3 == 2) records += fmt::format(", {} epoch_stop {}", 24 * part + 24, epoch);
    }
    const Reading reading = read_text(mllog(records + ", 240 run_stop"));
    EXPECT_EQ(columns(reading, "train_epoch_s eval_s epoch_cycle_s evals_per_epoch epochs"), "60 4 72 3 3.333333")
        << benchmark;
    EXPECT_EQ(columns(reading, "step_s step_with_eval_s"), benchmark == "resnet" ? "0.5 0.6" : "- -");
    EXPECT_EQ(reading.warnings, "");
  }
}

TEST(MlperfLogs, EvaluationsMayBeNumberedByPartsOfAnEpoch) {
  const std::string records = repeated(3, 30, [](int i, int t) {
    return fmt::format(
        "{0} epoch_start {6}, {1} eval_start {6}.5, {2} eval_stop {6}.5, {3} eval_start {5}, "
        "{4} eval_stop {5}, {4} epoch_stop {6}",
        t, t + 12, t + 15, t + 27, t + 30, i + 1, i);
  });
  EXPECT_EQ(
      columns(read_text(mllog("0 run_start" + records + ", 90 run_stop")), "train_epoch_s evals_per_epoch epochs"),
      "24 2 3");
}

TEST(MlperfLogs, WhatFollowsALoneEvaluationIsTrainingUnlessItsResultIsStillToCome) {
  const auto with_result_at = [](int result) {
    const std::string epochs = repeated(3, 20, [&](int i, int t) {
      return fmt::format(
          "{0} epoch_start {5}, {1} eval_start {5}, {2} eval_stop {5}, {3} eval_error=1 {5}, "
          "{4} epoch_stop {5}",
          t, t + 10, t + 12, t + result, t + 20, i + 1);
    });
    return read_text(mllog("0 run_start" + epochs + ", 60 run_stop"));
  };
  EXPECT_EQ(with_result_at(12).column("train_epoch_s"), "18");
  EXPECT_THAT(with_result_at(12).warnings, HasSubstr("goes on for 8 s after its evaluation"));
  EXPECT_EQ(with_result_at(20).column("train_epoch_s"), "10");
  EXPECT_EQ(with_result_at(20).warnings, "");
}

TEST(MlperfLogs, BlocksStandInForEpochs) {
  const std::string blocks = repeated(4, 85, [](int i, int t) {
    return fmt::format("{0} block_start epoch_count=2, {1} block_stop, {1} eval_start {3}, {2} eval_stop {3}", t,
                       t + 80, t + 85, 2 * i + 2);
  });
  const std::string run = R"(0 submission_benchmark="deepcam", 0 run_start)" + blocks + ", 340 run_stop";
  const Reading sized = read_text(mllog("0 global_batch_size=64, 0 train_samples=6400, " + run));
  EXPECT_EQ(columns(sized, "train_epoch_s eval_s epochs evals_per_epoch samples_per_epoch"), "40 5 8 0.5 6400");
  EXPECT_EQ(sized.warnings, "");
  const Reading unsized = read_text(mllog(run));
  EXPECT_EQ(columns(unsized, "train_epoch_s epochs samples_per_epoch step_s"), "40 8 - -");
  EXPECT_THAT(unsized.warnings, HasSubstr("state samples_per_epoch"));
}

TEST(MlperfLogs, WeakScalingThatLogsTheWholeJob) {
  const Scratch scratch;
  for (int i = 0; i < 4; ++i) {
    scratch.write(
        fmt::format("weak/deepcam/result_{}.txt", i),
        run_of_seconds(100, 5 * i,
                       "0 number_of_nodes=8, 0 number_of_ranks=64, 0 accelerators_per_node=8, 0 global_batch_size=32"));
  }
  scratch.write("weak/deepcam/pruned_results/result_9.txt", run_of_seconds(900, 0));
  const Reading guessed = read_path(scratch.path());
  EXPECT_EQ(guessed.column("time_to_train_s"), "115");
  EXPECT_EQ(guessed.column("instances") + " " + guessed.column("nodes") + " " + guessed.column("devices"), "4 2 16");
  EXPECT_THAT(guessed.warnings, HasSubstr("state both"));

  scratch.write("weak/deepcam/run.json", R"({"schema": 1, "nodes": 4, "devices": 16, "instances": 4})");
  const Reading stated = read_path(scratch.path(), R"({"nodes": "2"})");
  EXPECT_EQ(stated.column("nodes") + " " + stated.column("local_batch"), "2 2");
  EXPECT_THAT(stated.warnings, HasSubstr("devices: the log says 64; the stated 16 is used"));
}

TEST(MlperfLogs, ARepublishedRunIsKnownByItsTimestamps) {
  const Scratch scratch;
  scratch.write("a/1.txt", run_of_seconds(10, 0, R"(0 submission_org="A")"));
  scratch.write("a/2.txt", run_of_seconds(10, 0, R"(0 submission_org="B")"));
  scratch.write("b/1.txt", run_of_seconds(10, 0, R"(0 submission_org="C")"));
  const Reading reading = read_path(scratch.path());
  EXPECT_EQ(reading.column("runs"), "1 1");
  EXPECT_THAT(reading.warnings, HasSubstr("2.txt: repeats the timestamps"));
  EXPECT_THAT(reading.warnings, HasSubstr("not independent"));
}

TEST(MlperfLogs, AnAbortedRunStillGivesItsEpochs) {
  const std::string log = sample_log("mlperf.txt");
  const Reading reading = read_text(log.substr(0, log.rfind("run_stop")));
  EXPECT_EQ(reading.column("train_epoch_s") + " " + reading.column("time_to_train_s"), "11 -");
  EXPECT_THAT(reading.warnings, HasSubstr("cut short or garbled"));
}

TEST(MlperfLogs, RefusalsNameFileAndField) {
  EXPECT_THAT(refusal([] { return read_text("hello, world\n"); }), HasSubstr("job.log: has no run in it"));
  EXPECT_THAT(refusal([] { return read_text(mllog("0 init_start")); }), HasSubstr("job.log: run_start: is missing"));
  EXPECT_THAT(refusal([] { return read_text(mllog("0 run_start")); }), HasSubstr("no log has a whole epoch"));
  EXPECT_THAT(refusal([] { return read_text(run_of_seconds(2, 0), R"({"node": 2})"); }),
              HasSubstr(R"(did you mean "nodes")"));
  const Scratch scratch;
  EXPECT_THAT(refusal([&] { return read_path(scratch.path()); }), HasSubstr("the folder has no run in it"));
  scratch.write("1.txt", run_of_seconds(2, 0, "0 global_batch_size=8"));
  scratch.write("2.txt", run_of_seconds(2, 9, "0 global_batch_size=16"));
  EXPECT_THAT(refusal([&] { return read_path(scratch.path()); }),
              HasSubstr("global_batch: is 8 in one log and 16 in another"));
}

TEST(MlperfLogs, EveryPublicSubmissionGivesItsRecordedRow) {
  SKIP_WITHOUT_DATA();
  std::map<std::string, Input> read;
  const Reading reading = read_path(data_path("mlperf-hpc/logs"));
  for (const Json& row : reading.rows) read[row["id"]] = Input(row, "");
  std::size_t compared = 0;
  for (const Input& recorded : parse_csv(read_file(data_path("mlperf-hpc/recorded.csv"), kLargestLogBytes), "")) {
    const std::string id = recorded.at("id").text();
    if (!read.contains(id)) continue;
    ++compared;
    for (const auto& [key, cell] : recorded.members()) {
      const std::optional<double> number = parse_number(cell.text());
      // A spread of zero comes from runs with one seed, and is left out.
      if (key == "notes" || key == "source" || (key == "epochs_sd" && number == 0 && !read[id].has(key))) continue;
      const Input ours = read[id].at(key);
      if (number) {
        EXPECT_NEAR(ours.number(Sign::kAny), *number, 0.002 * *number + 1e-5) << id << ' ' << key;
      } else {
        EXPECT_TRUE(ours.is_text() ? ours.text() == cell.text() : ours.flag() == cell.flag()) << id << ' ' << key;
      }
    }
  }
  EXPECT_EQ(compared, 53);
}

}  // namespace
}  // namespace epochcast::tests
