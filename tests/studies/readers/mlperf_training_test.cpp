#include <boost/algorithm/string/replace.hpp>
#include <set>

#include "core/input/table.hpp"
#include "studies/tables/cases.hpp"
#include "tests/studies/readers/mlperf_records.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

constexpr std::string_view kStepColumns = "samples step_s step_with_eval_s eval_s";

/// A run on one node. `records` start with a comma.
std::string training_log(std::string_view benchmark, int batch, const std::string& records, int stop,
                         double offset = 0) {
  return mllog(fmt::format(R"(0 submission_benchmark="{}", 0 submission_platform="1xBox", 0 global_batch_size={},)"
                           "0 run_start{}, {} run_stop",
                           benchmark, batch, records, stop),
               offset);
}

/// Four times 40 s of training and 10 s of evaluation, with a counter that rises by `rise` each time.
std::string four_evaluations(std::string_view counter, Count rise, Count first = 0) {
  return repeated(4, 50, [&](int i, int t) {
    return fmt::format("{0} eval_start {2}={3}, {1} eval_accuracy=0.{4} {2}={3}, {1} eval_stop {2}={3}", t + 40, t + 50,
                       counter, first + (i + 1) * rise, i + 1);
  });
}

TEST(MlperfTraining, OneRunByHand) {
  const Reading reading = read_text(sample_log("mlperf-training.txt"));
  EXPECT_EQ(columns(reading, "workload nodes devices global_batch sequence_length"), "llama3-8b 2 4 16 8192");
  EXPECT_EQ(columns(reading, kStepColumns), "2400 1.2 1.3 5");
  EXPECT_EQ(columns(reading, "samples_per_epoch train_epoch_s epochs run_s time_to_train_s"), "800 60 3 204 204");
  EXPECT_EQ(columns(reading, "train_samples grad_accumulation local_batch"), "- - -");
  EXPECT_EQ(reading.warnings, "");
}

TEST(MlperfTraining, AsksForASubmissionsPrecision) {
  std::string text = sample_log("mlperf-training.txt");
  text.erase(text.find("lowest_"), 1);
  EXPECT_THAT(read_text(text).warnings, HasSubstr("precision, stack: the log shows neither"));
  EXPECT_EQ(read_text(text, R"({"precision": "bf16"})").warnings, "");
}

TEST(MlperfTraining, EveryUnitGivesTheSameSteps) {
  // 20 steps of 64 samples, each of 128 tokens, lie between two evaluations.
  const std::string sizes = ", 0 max_sequence_length=128, 0 train_samples=610";
  for (const auto& [counter, rise] : {std::pair{"epoch_num", 2},
                                      {"epoch_num", 1280},
                                      {"epoch_num", 163840},
                                      {"samples_count", 1280},
                                      {"step_num", 20}}) {
    const Reading reading = read_text(training_log("bert", 64, sizes + four_evaluations(counter, rise), 200));
    EXPECT_EQ(columns(reading, kStepColumns), "5120 2 2.5 10") << counter << rise;
    EXPECT_EQ(columns(reading, "samples_per_epoch train_epoch_s"), rise == 2 ? "640 20" : "1280 40");
    EXPECT_EQ(reading.warnings, "");
  }
}

TEST(MlperfTraining, AnAmbiguousCounterIsNotGuessed) {
  const Reading reading = read_text(training_log("bert", 256, four_evaluations("epoch_num", 300), 200));
  EXPECT_EQ(columns(reading, kStepColumns), "- - - 10");
  EXPECT_EQ(columns(reading, "train_epoch_s time_to_train_s"), "- 200");
  EXPECT_THAT(reading.warnings,
              HasSubstr("rises by 300 between evaluations, which could be epochs, steps, samples or tokens"));
  // Too many for samples, and not whole batches of 2,048 tokens.
  EXPECT_EQ(read_text(training_log("gpt3", 256, four_evaluations("epoch_num", 2'560'000), 200)).column("step_s"), "-");
}

TEST(MlperfTraining, ACounterThatGoesOnFromACheckpointGivesNoTotal) {
  const Reading reading = read_text(training_log("bert", 64, four_evaluations("samples_count", 1280, 64000), 200));
  EXPECT_EQ(columns(reading, kStepColumns), "- 2 2.5 10");
  EXPECT_THAT(reading.warnings, HasSubstr("samples: left out, because the log's counter is further on"));
}

TEST(MlperfTraining, RunsOfLessThanAnEpochThatLogOnlyResults) {
  const Scratch scratch;
  for (const int period : {30, 40, 80}) {
    const std::string results = repeated(3, period, [&](int i, int t) {
      return fmt::format("{} eval_accuracy=0.{}{} {}", t + period, i, period, 4000 * (i + 1));
    });
    scratch.write(
        fmt::format("result_{}.txt", period),
        training_log("bert", 100, fmt::format(", 0 train_samples={}, 0 epoch_start 0{}", period, results), 3 * period));
  }
  const Reading reading = read_path(scratch.path());
  EXPECT_EQ(columns(reading, kStepColumns), "12000 - 1 -");
  EXPECT_EQ(columns(reading, "train_epoch_s time_to_train_s runs"), "- 120 3");
  EXPECT_THAT(reading.warnings, HasSubstr("step_s, eval_s: left out, because the log does not mark the start"));
}

TEST(MlperfTraining, WithoutACounterThereIsOnlyTheTimeToTrain) {
  const std::string results =
      repeated(3, 30, [](int i, int t) { return fmt::format("{} eval_accuracy=0.{} 1", t + 30, i); });
  const Reading reading = read_text(
      training_log("bert", 100, ", 0 train_samples=9000, 0 epoch_start 1" + results + ", 90 epoch_stop 1", 90));
  EXPECT_EQ(columns(reading, kStepColumns), "- - - -");
  EXPECT_EQ(columns(reading, "train_epoch_s time_to_train_s"), "- 90");
  EXPECT_THAT(reading.warnings, HasSubstr("no counter that rises"));
}

TEST(MlperfTraining, ABlockThatEndsWithAnUnmarkedEvaluationIsNotTraining) {
  const std::string blocks = repeated(4, 50, [](int i, int t) {
    return fmt::format("{0} block_start epoch_count=163840, {1} block_stop, {1} eval_accuracy={2} {3}", t, t + 50,
                       9 - i, 163840 * (i + 1));
  });
  const Reading reading = read_text(training_log("gpt3", 8, blocks, 200));
  EXPECT_EQ(columns(reading, kStepColumns), "320 - 5 -");
  EXPECT_EQ(reading.column("workload"), "gpt3-175b");
}

TEST(MlperfTraining, ABlockIsNotBelievedAgainstTheEvaluations) {
  // Each claims to be an epoch, and is a tenth of one.
  const std::string blocks =
      repeated(4, 50, [](int, int t) { return fmt::format("{} block_start epoch_count=1, {} block_stop", t, t + 39); });
  const std::string records = ", 0 train_samples=12800" + blocks + four_evaluations("epoch_num", 1280);
  EXPECT_EQ(columns(read_text(training_log("bert", 64, records, 200)), kStepColumns), "5120 2 2.5 10");
}

TEST(MlperfTraining, AnEpochThatIsLoggedAsDoneTooEarly) {
  const std::string epochs = repeated(4, 50, [](int i, int t) {
    return fmt::format("{0} epoch_start {3}, {1} epoch_stop {3}, {1} epoch_start {4}, {2} epoch_stop {4}", t, t + 3,
                       t + 6, 2 * i + 1, 2 * i + 2);
  });
  const Reading reading =
      read_text(training_log("resnet", 64, ", 0 train_samples=610" + epochs + four_evaluations("epoch_num", 2), 200));
  EXPECT_EQ(columns(reading, "workload step_s train_epoch_s first_epoch_s epochs"), "resnet50 2 20 - 8");
}

TEST(MlperfTraining, EvaluationsMayCarryTheNumberOfAnEpochFromZero) {
  const std::string epochs = repeated(
      4, 50, [](int i, int t) { return fmt::format("{0} epoch_start {2}, {1} epoch_stop {2}", t, t + 40, i); });
  const Reading reading = read_text(
      training_log("resnet", 64, ", 0 train_samples=1280" + epochs + four_evaluations("epoch_num", 1, -1), 200));
  EXPECT_EQ(columns(reading, "samples epochs step_s first_epoch_s"), "5120 4 2 40");
}

TEST(MlperfTraining, RetinaNetCountsBatchesAndIsScoredLate) {
  // Each result comes more than an epoch late, and the last epoch is cut short.
  const std::string epochs = repeated(5, 240, [](int i, int t) {
    return fmt::format(
        "{0} epoch_start {3}, {1} epoch_stop {3}, {1} eval_start {4}, {2} eval_accuracy=0.{4} {4}, "
        "{2} eval_stop {4}",
        t, t + 228.6, t + 500, i, i + 1);
  });
  const Reading reading = read_text(
      training_log("ssd", 512, ", 0 train_samples=2286, 0 eval_samples=49, 0 local_batch_size=128" + epochs, 1220));
  EXPECT_EQ(
      columns(reading, "workload devices samples_per_epoch epochs step_s train_epoch_s train_samples eval_samples"),
      "retinanet 4 1170432 4 0.1 228.6 - 24781");
  EXPECT_EQ(reading.warnings, "");

  const Reading old = read_text(training_log("ssd", 512, ", 0 train_samples=117248" + epochs, 1220));
  EXPECT_EQ(columns(old, "workload samples_per_epoch"), "ssd 117248");
}

TEST(MlperfTraining, EvaluationOnOtherDevicesDoesNotStopTheBlocks) {
  // Blocks of 20 epochs of 2 steps. The evaluations count samples, and begin with the fifth block.
  const std::string blocks = repeated(10, 8, [](int i, int t) {
    std::string block = fmt::format("{} block_start epoch_count=20, {} block_stop", t, t + 8);
    if (i < 4) return block;
    return fmt::format("{0}, {1}.1 eval_start {3}, {2} eval_accuracy=0.{4} {3}, {2} eval_stop {3}", block, t, t + 6,
                       3600 * i, i);
  });
  const std::string log = training_log("unet3d", 90, ", 0 train_samples=168" + blocks, 78);
  EXPECT_EQ(columns(read_text(log), kStepColumns), "32400 0.2 0.2 5.9");
  EXPECT_THAT(read_text(log).warnings, HasSubstr("eval_devices: the evaluations run beside the training"));
  EXPECT_EQ(read_text(log, R"({"eval_devices": 2})").warnings, "");
}

TEST(MlperfTraining, BlocksBeforeTheFirstEvaluationAreTakenAlone) {
  // Blocks of 40 steps take 8 s, or 8.4 s after an evaluation.
  const std::string blocks = repeated(12, 10, [](int i, int t) {
    const std::string block = fmt::format("{} block_start epoch_count=1280, {} block_stop", t, t + (i < 4 ? 8 : 8.4));
    return i < 3 ? block
                 : fmt::format("{0}, {1}.5 eval_start {3}, {2} eval_stop {3}", block, t + 8, t + 10, 1280 * (i + 1));
  });
  EXPECT_EQ(read_text(training_log("unet3d", 32, blocks, 120)).column("step_s"), "0.2");
}

TEST(MlperfTraining, LinesOfLossTimeTheStepsBetweenUnmarkedEvaluations) {
  // A loss every 5 steps of 2 s, and an evaluation of 7 s every 20. block_start counts steps.
  const std::string records = repeated(3, 47, [](int i, int t) {
    std::string text;
    for (int line = 1; line < 4; ++line)
      text += fmt::format("{} train_loss=1 samples_count={}, ", t + 10 * line, 160 * i + 40 * line);
    return text + fmt::format(
                      "{0} block_stop samples_count={1}, {0} eval_accuracy={2} samples_count={1}, "
                      "{0} block_start samples_count={3}",
                      t + 47, 160 * (i + 1), 9 - i, 20 * (i + 1));
  });
  const std::string log = training_log("llama2_70b_lora", 8, records, 141);
  EXPECT_EQ(columns(read_text(log), kStepColumns), "480 2 2.35 -");
  EXPECT_EQ(columns(read_text(boost::replace_all_copy(log, "train_loss", "train_loss ")), kStepColumns),
            "480 2 2.35 -");
}

TEST(MlperfTraining, LinesOfStepsShowWhenAnEvaluationBegan) {
  // Four steps of 10 s and an evaluation of 12 s, whose start is logged 4 s late or not at all.
  for (const auto& [marked, periods] : {std::pair{true, 5}, {false, 5}, {true, 1}}) {
    const std::string records = repeated(periods, 52, [marked = marked](int i, int t) {
      std::string text;
      for (int step = 1; step <= 4; ++step)
        text +=
            fmt::format(R"({} tracked_stats={{"train_step_time":9.9}} step={}, )", t + 10 * step, 96 * (4 * i + step));
      // Only `step` tells how far the run has come.
      const std::string counters = fmt::format("samples_count=5760 step={}", 4 * (i + 1));
      if (marked) text += fmt::format("{} eval_start {}, ", t + 44, counters);
      return text + fmt::format("{0} eval_accuracy={1} {2}, {0} eval_stop {2}", t + 52, 9 - i, counters);
    });
    const Reading reading = read_text(training_log("llama31_405b", 96, records, 52 * periods));
    EXPECT_EQ(columns(reading, kStepColumns), periods == 1 ? "384 10 - 12" : "1920 10 13 12") << marked;
    EXPECT_EQ(columns(reading, "workload workload.transformer.vocabulary"), "llama3.1-405b 32000");
    EXPECT_EQ(reading.warnings, "");
  }
}

TEST(MlperfTraining, BlocksAloneTimeARunThatIsEvaluatedAfterwards) {
  const std::string blocks = repeated(4, 30, [](int i, int t) {
    return fmt::format("{} block_start step_num={}, {} block_stop step_num={}", t, 100 * i, t + 25, 100 * (i + 1));
  });
  EXPECT_EQ(read_text(training_log("stable_diffusion", 512, blocks, 120)).column("step_s"), "0.25");
}

TEST(MlperfTraining, ALoneEvaluationIncludesTheWarmUp) {
  const Reading reading = read_text(
      training_log("llama31_8b", 16, ", 30 eval_start samples_count=160, 34 eval_stop samples_count=160", 34));
  EXPECT_EQ(columns(reading, kStepColumns), "160 3 - 4");
  EXPECT_THAT(reading.warnings, HasSubstr("includes the warm-up"));
}

TEST(MlperfTraining, RepeatsRemarksAndOtherOutputChangeNothing) {
  const std::string log = sample_log("mlperf-training.txt");
  const std::size_t start = log.find('\n', log.find("run_start")) + 1;
  const std::string twice = log + ":::MLLOG Weight initialization: dict_keys([])\n" + log.substr(start);
  for (const std::string& text : {twice, boost::replace_all_copy(log, "}}\n", "}}+ echo ${HOME}\r\n")}) {
    const Reading reading = read_text(text);
    EXPECT_EQ(columns(reading, "step_s step_with_eval_s eval_s samples evals_per_epoch"), "1.2 1.3 5 2400 1");
    EXPECT_EQ(reading.warnings, "");
  }
}

TEST(MlperfTraining, TheSizeOfTheJobIsTakenOnlyWhereTheLogShowsIt) {
  const auto layout = [](std::string_view settings, int ranks, int rise = 2) {
    const std::string starts = repeated(ranks, 0, [](int, int) { return std::string("-1 init_start"); });
    const Reading reading = read_text(mllog(fmt::format(
        R"(0 submission_benchmark="bert", 0 global_batch_size=64, 0 train_samples=640, {}{}, 0 run_start{},)"
        "200 run_stop",
        settings, starts, four_evaluations("epoch_num", rise))));
    return columns(reading, "nodes devices") + reading.warnings;
  };
  EXPECT_EQ(layout(R"(0 submission_platform="2xBox")", 8), "2 8");
  EXPECT_EQ(layout(R"(0 submission_platform="2xBox", 0 d_batch_size=4)", 1), "2 16");
  EXPECT_EQ(layout(R"(0 submission_platform="2xBox", 0 cache_clear, 0 cache_clear)", 2), "2 -");
  EXPECT_EQ(layout(R"(0 submission_platform="8xCard", 0 d_batch_size=8)", 1), "- 8");
  EXPECT_EQ(layout(R"(0 submission_platform="1xBox")", 7), "1 -");
  EXPECT_EQ(layout(R"(0 submission_platform="1xBox", 0 d_batch_size=4)", 8, 1280), "1 8");  // Packed in pairs.
  EXPECT_THAT(layout(R"(0 submission_platform="8xCard")", 1), HasSubstr("nodes: taken as 8"));
  EXPECT_THAT(layout(R"(0 submission_platform="card-1024")", 1),
              HasSubstr("nodes, devices: the log does not show them"));
}

TEST(MlperfTraining, TheBatchAndTheStepAreThoseOfAnUpdate) {
  const std::string records = ", 0 gradient_accumulation_steps=4, 0 train_samples=640";
  const std::string images = training_log("resnet", 64, records + four_evaluations("epoch_num", 2), 200);
  constexpr std::string_view kBatches = "global_batch local_batch micro_batch grad_accumulation step_s train_epoch_s";
  EXPECT_EQ(columns(read_text(images, R"({"devices": 8})"), kBatches), "64 8 2 - 2 20");
  EXPECT_EQ(columns(read_text(images, R"({"devices": 8, "grad_accumulation": 4})"), kBatches), "16 2 - 4 0.5 20");

  const std::string text = training_log("llama31_8b", 64, records + four_evaluations("samples_count", 1280), 200);
  EXPECT_EQ(columns(read_text(text, R"({"devices": 16})"), kBatches), "64 - - - 2 40");
  EXPECT_EQ(read_text(text, R"({"devices": 16})").warnings, "");
  EXPECT_THAT(read_text(text, R"({"devices": 32})").warnings, HasSubstr("room for 16 replicas at most"));
  EXPECT_EQ(read_text(text, R"({"devices": 32, "tensor_parallel": 2})").warnings, "");
}

TEST(MlperfTraining, LoggedParallelismAndPrecisionAreTaken) {
  const std::string settings =
      ", 0 tensor_parallelism=4, 0 pipeline_parallelism=2, 0 context_parallelism=1, "
      R"(0 micro_batch_size=2, 0 lowest_numerical_precision_in_linear="NVFP4")";
  const Reading reading =
      read_text(training_log("llama31_8b", 64, settings + four_evaluations("samples_count", 1280), 200));
  EXPECT_EQ(columns(reading, "tensor_parallel pipeline_parallel context_parallel micro_batch precision"),
            "4 2 1 2 fp4");
}

TEST(MlperfTraining, FortyRunsOfUNetLeaveOutFourAtEachEnd) {
  const Scratch scratch;
  for (int run = 0; run < 40; ++run) {
    const int stop = run < 4 ? 200 : run < 36 ? 300 : 900;
    scratch.write(fmt::format("result_{}.txt", run),
                  training_log("unet3d", 64, four_evaluations("epoch_num", 1280), stop, 1000 * run));
  }
  EXPECT_EQ(columns(read_path(scratch.path()), "runs time_to_train_s steps"), "40 300 2400");
}

TEST(MlperfTraining, TheStepIsFittedOnceAndTheEpochsAreASetting) {
  const std::string epochs = repeated(
      4, 50, [](int i, int t) { return fmt::format("{0} epoch_start {2}, {1} epoch_stop {2}", t, t + 40, i + 1); });
  const Reading reading =
      read_text(training_log("resnet", 64, ", 0 train_samples=1280" + epochs + four_evaluations("epoch_num", 1), 200),
                R"({"platform": "eos"})");
  const Input row(reading.rows.at(0), "row");
  const Case run = kind_of(row).parse(row);
  std::set<std::string> fitted;
  for (const Measured& measured : run.measured) {
    if (measured.fitted) fitted.insert(measured.field);
  }
  EXPECT_THAT(fitted, testing::ElementsAre("eval_s", "step_s", "warm_up_s"));
  const Answer answer = answer_cases(std::vector{&run}, Calibration(), true).front();
  EXPECT_EQ(answer.result.at("epochs"), 4);
}

TEST(MlperfTraining, EveryPublicLogGivesItsExpectedFigures) {
  SKIP_WITHOUT_DATA();
  const std::string logs = data_path("mlperf-training/logs") + "/";
  std::map<std::string, int> compared;
  for (const Input& expected : parse_csv(read_file(logs + "expected.csv", kLargestLogBytes), "")) {
    const std::string folder = expected.at("folder").text();
    const Json row = read_path(logs + folder).rows.at(0);
    for (const std::string column :
         {"devices", "nodes", "global_batch", "run_s", "samples", "step_s", "step_with_eval_s", "eval_s"}) {
      EXPECT_TRUE(expected.has(column) || !row.contains(column)) << folder << ' ' << column;
      if (!expected.has(column) || !row.contains(column)) continue;
      const double figure = expected.at(column).number();
      EXPECT_NEAR(row[column].get<double>(), figure, 0.02 * figure) << folder << ' ' << column;
      ++compared[column];
    }
  }
  // The table has the size of every job, from the submission's other files. Not every log shows it.
  const std::map<std::string, int> given{{"devices", 7},  {"nodes", 10},  {"global_batch", 13},     {"run_s", 13},
                                         {"samples", 13}, {"step_s", 12}, {"step_with_eval_s", 13}, {"eval_s", 11}};
  EXPECT_EQ(compared, given);
}

}  // namespace
}  // namespace epochcast::tests
