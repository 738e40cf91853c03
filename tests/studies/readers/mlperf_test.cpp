#include <map>

#include "core/input/table.hpp"
#include "core/input/text.hpp"
#include "tests/studies/readers/reading.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

/// A log from "seconds key[=value] [epoch_num [step_num]]" records between commas.
std::string mllog(std::string_view records, double offset = 0) {
  std::string text;
  for (const std::string_view record : split(records, ',')) {
    const std::vector<std::string_view> words = split(trim(record), ' ');
    const std::vector<std::string_view> setting = split(words[1], '=');
    std::string metadata = setting[0] == "run_stop" ? R"("status": "success")" : "";
    if (words.size() > 2) metadata = fmt::format(R"("epoch_num": {})", words[2]);
    if (words.size() > 3) metadata += fmt::format(R"(, "step_num": {})", words[3]);
    text += fmt::format(R"(  0: :::MLLOG {{"time_ms": {}, "key": "{}", "value": {}, "metadata": {{{}}}}}{})",
                        1.7e12 + 1000 * (offset + parse_number(words[0]).value()), setting[0],
                        setting.size() > 1 ? setting[1] : "null", metadata, '\n');
  }
  return text;
}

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
