#include <boost/algorithm/string/replace.hpp>

#include "tests/studies/readers/reading.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

std::string edited_sample(std::string_view name, std::string_view from, std::string_view to) {
  return boost::replace_all_copy(sample_log(name), from, to);
}

/// The first row's cells in these columns, as "1 2 yes".
std::string cells_of(const Reading& reading, std::initializer_list<const char*> columns) {
  std::vector<std::string> cells;
  for (const char* column : columns) cells.push_back(Reading{Json::array({reading.rows.at(0)})}.column(column));
  return fmt::format("{}", fmt::join(cells, " "));
}

std::string refusal_of_log(std::string_view text, std::string_view stated = "{}", std::string_view name = "job.log") {
  return refusal([&] { return read_text(text, stated, name); });
}

/// Lines for iterations `first`, `first` + 1 and so on.
std::string megatron_lines(int first, std::initializer_list<std::string_view> times, int batch = 8) {
  std::string text;
  for (const std::string_view time : times) {
    text += fmt::format("[default7]: iteration {}/ 99 | elapsed time per iteration {} | global batch size: {} |\n",
                        first++, time, batch);
  }
  return text;
}

TEST(MegatronLog, GivesItsSteadyStepAndItsSettings) {
  const Reading reading = read_text(sample_log("megatron.log"));
  // Neither the first interval counts, nor the one after the validation.
  EXPECT_EQ(cells_of(reading, {"step_s", "steps", "step_cv"}), "1.5 50 0.005963");
  EXPECT_EQ(cells_of(reading, {"devices", "global_batch", "local_batch", "micro_batch", "sequence_length"}),
            "32 64 16 2 4096");
  EXPECT_EQ(cells_of(reading, {"tensor_parallel", "pipeline_parallel", "context_parallel", "virtual_stages"}),
            "4 2 1 -");
  EXPECT_EQ(cells_of(reading, {"precision", "sharding", "recompute", "sequence_parallel"}),
            "bf16 optimizer selective yes");
  EXPECT_EQ(reading.warnings, "");
}

TEST(MegatronLog, ForksPrintSecondsOrARunningMean) {
  EXPECT_EQ(read_text(megatron_lines(1, {"(s): 90.00", "(s): 11.25", "(s): 11.25"})).column("step_s"), "11.25");
  EXPECT_EQ(read_text(megatron_lines(1, {"(ms): 9000.0/9000.0", "(ms): 250.0/4625.0"})).column("step_s"), "0.25");
}

TEST(MegatronLog, AResumedJobIsOneRowAndEachBatchSizeAnother) {
  const std::string start = megatron_lines(1, {"(s): 60", "(s): 2", "(s): 2", "(s): 2", "(s): 2"});
  const Reading resumed = read_text(start + megatron_lines(3, {"(s): 70", "(s): 2", "(s): 2"}));
  EXPECT_EQ(resumed.column("step_s"), "2");
  EXPECT_EQ(resumed.column("steps"), "6");
  const Reading ramped = read_text(start + megatron_lines(6, {"(s): 3", "(s): 4", "(s): 4"}, 16));
  EXPECT_EQ(ramped.column("global_batch"), "8 16");
  EXPECT_EQ(ramped.column("step_s"), "2 4");
  const Reading slower = read_text(start + megatron_lines(1, {"(s): 70", "(s): 3", "(s): 3"}));
  EXPECT_EQ(slower.column("step_s"), "2 3");
  EXPECT_THAT(slower.warnings, HasSubstr("different speeds"));
}

TEST(MegatronLog, NeedsMoreThanItsFirstStep) {
  EXPECT_THAT(refusal_of_log(megatron_lines(1, {"(s): 60"})), HasSubstr("has no steady steps"));
  EXPECT_THAT(refusal_of_log("---- end of arguments ----\n"), HasSubstr("has no times in it"));
  const std::string cut =
      megatron_lines(1, {"(ms): 9000", "(ms): 1250"}) + " iteration 3/ 99 | elapsed time per iteration (ms): 12";
  EXPECT_EQ(read_text(cut).column("step_s"), "1.25");
}

TEST(TorchtitanLog, AStepIsItsTokensOverTheRateOfAllDevices) {
  const Reading reading = read_text(edited_sample("torchtitan.log", "tps:", "\x1b[34mtps:"));
  // 16 x 4,096 tokens at 8,192 a second on each of 8 devices.
  EXPECT_EQ(cells_of(reading, {"step_s", "steps", "devices", "global_batch", "local_batch", "micro_batch"}),
            "1 29 8 16 4 2");
  EXPECT_EQ(cells_of(reading, {"tensor_parallel", "sequence_length", "sharding", "recompute"}),
            "2 4096 full selective");
}

TEST(TorchtitanLog, NewerVersionsCountTokensAndNameEachDegree) {
  const Reading reading = read_text(
      "Building device mesh with parallelism: pp=1, dp_replicate=2, dp_shard=4, cp=1, tp=1, ep=2\n"
      "Trainer is initialized with 2048 tokens per DP rank, 16384 tokens per train step, gradient accumulation steps "
      "1, "
      "maximum context length 1024, total steps 9\n"
      "step:  1  loss: 9.0  memory: 1.0GiB(1%)  tps: 100  mfu: 1%\nstep:  2  loss: 9.0  memory: 1.0GiB(1%)  tps: 4,096 "
      " mfu: 9%\n");
  EXPECT_EQ(cells_of(reading, {"step_s", "devices", "global_batch", "local_batch", "expert_parallel", "shard_group"}),
            "0.5 8 16 2 2 4");
}

TEST(TorchtitanLog, WithoutSettingsItTakesTimestampsOrSaysWhatToState) {
  const std::string bare =
      "step:  1  loss: 9.0  memory: 1.0GiB(1%)  wps: 100  mfu: 1%\nstep: 10  loss: 9.0  memory: 1.0GiB(1%)  wps: 2,000 "
      " mfu: 9%\n";
  EXPECT_THAT(refusal_of_log(bare, R"({"devices": 4})"), HasSubstr("add --set global_batch=N --set sequence_length=N"));
  EXPECT_EQ(read_text(bare, R"({"devices": 4, "global_batch": 8, "sequence_length": 500})").column("step_s"), "0.5");
  EXPECT_EQ(read_text(edited_sample("torchtitan.log", "device mesh", "")).column("step_s"), "1");
}

TEST(HfTrainerLog, TheBarTimesTheStepsAndTheBannerHasTheSettings) {
  const Reading reading = read_text(sample_log("hf-trainer.log"));
  EXPECT_EQ(cells_of(reading, {"step_s", "steps", "eval_s", "train_epoch_s"}), "2 800 30.5 -");
  EXPECT_EQ(cells_of(reading, {"devices", "global_batch", "local_batch", "micro_batch", "samples_per_epoch"}),
            "8 64 8 4 12800");
  EXPECT_EQ(reading.warnings, "");
  EXPECT_EQ(read_text("bf16=True,\n" + sample_log("hf-trainer.log")).column("precision"), "bf16");
  const std::string second = edited_sample("hf-trainer.log", "accumulation) = 64", "accumulation) = 128");
  EXPECT_EQ(read_text(sample_log("hf-trainer.log") + second).column("devices"), "8 16");
}

TEST(HfTrainerLog, StatedAccumulationGivesTheFiguresOfOnePass) {
  const Reading reading = read_text(sample_log("hf-trainer.log"), R"({"grad_accumulation": 2})");
  EXPECT_EQ(cells_of(reading, {"step_s", "global_batch", "local_batch", "micro_batch"}), "1 32 4 -");
  EXPECT_THAT(refusal_of_log(sample_log("hf-trainer.log"), R"({"grad_accumulation": 3})"),
              HasSubstr("the log has 2 passes"));
}

TEST(HfTrainerLog, WithoutABarOnlyTheTotalHasATime) {
  const std::string losses = "{'loss': '1.9', 'learning_rate': '4e-05', 'epoch': '0.5'}\n";
  EXPECT_THAT(refusal_of_log(losses), HasSubstr("job.log: has no times in it"));
  const Reading total = read_text(
      losses +
      "{'eval_runtime': '50'}\n{'train_runtime': '250', 'train_steps_per_second': '2'}\n{'eval_runtime': '70'}\n");
  EXPECT_EQ(cells_of(total, {"step_s", "steps"}), "0.4 500");
  EXPECT_THAT(total.warnings, HasSubstr("includes the warm-up"));
  const std::string other_bar = "100%|#| 9/9 [00:18<00:00,  2.00s/it]\n";
  EXPECT_EQ(read_text(other_bar + "{'train_runtime': 250, 'train_steps_per_second': 2}\n").column("step_s"), "0.5");
  const std::string slow =
      "{'train_runtime': 7000.0, 'train_samples_per_second': 1.829, 'train_steps_per_second': 0.014}\n";
  EXPECT_THAT(refusal_of_log(slow), HasSubstr("--set global_batch=N"));
  EXPECT_EQ(read_text(slow, R"({"global_batch": 128})").column("step_s"), "70");
}

TEST(HfTrainerLog, ItsStateIsReadUnlessTheRunHasABetterLog) {
  const Scratch scratch;
  const std::string state =
      R"({"global_step": 100, "log_history": [{"loss": NaN, "eval_runtime": 10.0}, {"train_runtime": 310.0}]})";
  scratch.write("a/trainer_state.json", state);
  scratch.write("b/trainer_state.json", state);
  scratch.write("b/job.out", sample_log("hf-trainer.log"));
  EXPECT_EQ(read_path(scratch.path()).column("step_s"), "2 3");
  EXPECT_THAT(refusal_of_log(R"({"global_step": 100, "log_history": [{"loss": 1.0}]})"),
              HasSubstr("has no times in it"));
}

TEST(ProgressBar, LightningsEpochEndsBeforeItsValidation) {
  for (const std::string_view ending : {"\n", "\r", "\x1b[A\r\n127: "}) {
    const Reading reading = read_text(edited_sample("tqdm.out", "\n", ending));
    EXPECT_EQ(cells_of(reading, {"step_s", "steps", "steps_per_epoch", "train_epoch_s", "eval_s"}),
              "0.25 1000 400 100 12");
    EXPECT_EQ(reading.warnings, "");
  }
}

TEST(ProgressBar, OnlyTheLastDrawingsMayBeKept) {
  std::string text;
  for (int epoch = 0; epoch < 5; ++epoch) {
    text +=
        fmt::format("Epoch {}: 100%|██████████| 3125/3125 [03:5{}<00:00, 13.2it/s, v_num=0, loss=0.3]\n", epoch, epoch);
  }
  // Epochs 1 to 4 take 231 to 234 s.
  EXPECT_EQ(cells_of(read_text(text), {"train_epoch_s", "step_s", "steps"}), "232.5 0.0744 12500");
}

TEST(ProgressBar, RanksCountOnceWhetherTheyAlternateOrTakeTurns) {
  std::string alternating;
  std::string in_turn;
  for (int epoch = 1; epoch <= 2; ++epoch) {
    std::string bar;
    for (int half = 0; half <= 2; ++half) {
      const std::string drawing = fmt::format("Epoch {}/2: {}%|#| {}/4800 [{}:00:00<1:00:00,  1.50s/it]\r", epoch,
                                              50 * half, 2400 * half, half);
      alternating += fmt::format("0: {0}1: {0}", drawing);
      bar += drawing;
    }
    in_turn += fmt::format("0: {0}\n1: {0}\n", bar);
  }
  EXPECT_EQ(cells_of(read_text(alternating), {"step_s", "steps", "train_epoch_s"}), "1.5 7200 7200");
  EXPECT_EQ(cells_of(read_text(in_turn), {"step_s", "steps", "train_epoch_s"}), "1.5 7200 7200");
}

TEST(ProgressBar, TheBarOverEpochsIsNotTheTrainings) {
  std::string text = "  0%|   | 0/3 [00:00<?, ?it/s]\n";
  for (int epoch = 1; epoch <= 3; ++epoch) {
    text += fmt::format(
        "  0%|   | 0/120 [00:00<?, ?it/s]\n100%|###| 120/120 [01:00<00:00,  2.00it/s]\n 33%|#  | {0}/3 "
        "[0{0}:0{0}<01:00, 61.00s/it]\n",
        epoch);
  }
  const Reading reading = read_text(text);
  EXPECT_EQ(cells_of(reading, {"step_s", "train_epoch_s"}), "0.5 60");
  EXPECT_THAT(reading.warnings, HasSubstr("of 120 steps, is taken for it"));
}

TEST(ProgressBar, BarsOfTwoLengthsAreTwoRuns) {
  const std::string second = boost::replace_all_copy(edited_sample("tqdm.out", "200/", "100/"), "400", "200");
  const Reading reading = read_text(sample_log("tqdm.out") + second);
  EXPECT_EQ(reading.column("steps_per_epoch"), "400 200");
  EXPECT_EQ(reading.column("step_s"), "0.25 0.5");
}

TEST(ProgressBar, CountsPassesWhereAnUpdateHasSeveral) {
  EXPECT_EQ(read_text(sample_log("tqdm.out"), R"({"grad_accumulation": 4})").column("step_s"), "0.25");
  EXPECT_EQ(cells_of(read_text(sample_log("tqdm.out"), R"({"micro_batch": 2, "local_batch": 8})"),
                     {"step_s", "steps_per_epoch"}),
            "1 100");
}

TEST(ProgressBar, OtherBarsAndTextWithCommasAreRefused) {
  EXPECT_THAT(refusal_of_log("Loading checkpoint shards: 100%|#| 4/4 [00:40<00:00, 10.00s/it]\n"
                             "Generating train split: 100%|#| 900/900 [00:30<00:00, 30.00 examples/s]\n"
                             "Epochs: 100%|#| 5/5 [05:00<00:00, 60.00s/it]\n"),
              HasSubstr("none of its progress bars counts training steps"));
  EXPECT_THAT(refusal_of_log("Hello from rank 0, thread 0, on n0\nHello from rank 1, thread 0, on n0\n"),
              HasSubstr("has no run in it"));
  EXPECT_EQ(read_text("platform,workload,stack\nabci,cosmoflow,ideal\n").column("stack"), "ideal");
}

TEST(KerasLog, TheDrawingBeforeTheValidationTimesTheEpoch) {
  const Reading reading = read_text(sample_log("keras.out"));
  EXPECT_EQ(cells_of(reading, {"step_s", "steps", "steps_per_epoch", "train_epoch_s"}), "0.08 998 500 40");
  EXPECT_EQ(reading.warnings, "");
  const Reading brief = read_text(
      "Epoch 1/2\n100/100 - 190s - 2s/step - val_loss: 1\nEpoch 2/2\n100/100 - 160s - 2s/step - val_loss: 1\n");
  EXPECT_EQ(brief.column("step_s"), "1.6");
  EXPECT_THAT(brief.warnings, HasSubstr("validation"));
}

TEST(LightningCsv, NeedsATimeOrAThroughput) {
  EXPECT_EQ(cells_of(read_text(sample_log("lightning.csv"), "{}", "metrics.csv"), {"step_s", "steps"}), "0.25 100");
  const auto table = [](std::string_view column) {
    return fmt::format("epoch,step,{}\n0,9,50\n0,19,200\n0,29,200\n", column);
  };
  EXPECT_THAT(refusal_of_log(table("train_loss"), "{}", "metrics.csv"), HasSubstr("metrics.csv: has no times in it"));
  EXPECT_THAT(refusal_of_log(table("step_time"), "{}", "metrics.csv"), HasSubstr("log \"step_time_s\""));
  EXPECT_THAT(refusal_of_log(table("optimizer_step_ms")), HasSubstr("has no times in it"));
  EXPECT_EQ(read_text(table("train/step_time_ms")).column("step_s"), "0.2");
  EXPECT_THAT(refusal_of_log(table("tokens_per_sec")), HasSubstr("add --set global_batch=N --set sequence_length=N"));
  EXPECT_EQ(read_text(table("tokens_per_sec"), R"({"global_batch": 4, "sequence_length": 100})").column("step_s"), "2");
  EXPECT_EQ(read_text(table("device/samples_per_sec"), R"({"local_batch": 50})").column("step_s"), "0.25");
}

TEST(LightningCsv, ATableOfMeasurementsPassesThrough) {
  const Reading reading = read_text("nodes,step,loss,step_s\n1,100,0.5,0.07\n2,100,0.5,0.08\n", "{}", "runs.csv");
  EXPECT_EQ(reading.rows, Json::parse(R"([{"nodes": "1", "step": "100", "loss": "0.5", "step_s": "0.07"},
                                          {"nodes": "2", "step": "100", "loss": "0.5", "step_s": "0.08"}])"));
}

TEST(WandbCsv, AHistoryIsTimedByTheTrainersStep) {
  const Reading reading = read_text(sample_log("wandb.csv"), "{}", "history.csv");
  EXPECT_EQ(cells_of(reading, {"step_s", "steps"}), "0.5 100");
  EXPECT_EQ(reading.warnings, "");
  EXPECT_THAT(read_text(edited_sample("wandb.csv", "trainer/global_step", "epoch")).warnings,
              HasSubstr("counts the calls of log()"));
  EXPECT_THAT(refusal_of_log(edited_sample("wandb.csv", "116.25", "2m")),
              HasSubstr("line 4: _runtime: \"2m\" is not a number"));
}

TEST(WandbCsv, AChartHasARowForEachRun) {
  const Reading reading =
      read_text(R"csv("Relative Time (Process)","n-1 - _step","n-1 - _step__MIN","n-1 - loss","n-2 - _step","n-2 - loss"
"10.5","0","0","3","",""
"11.5","","","","0","3"
"40.5","100","100","2","",""
"51.5","","","","100","2"
"60.5","200","200","1","",""
"81.5","","","","200","1"
)csv",
                "{}", "export.csv");
  EXPECT_EQ(reading.column("id"), "n_1 n_2");
  EXPECT_EQ(reading.column("step_s"), "0.2 0.3");
  EXPECT_EQ(read_text("Step,a - _runtime\n0,5.5\n10,25.5\n20,35.5\n").column("step_s"), "1");
  EXPECT_THAT(refusal_of_log("Step,a - loss\n0,3\n10,2\n20,1\n"), HasSubstr("run a: has no times in it"));
}

TEST(TrainerLogs, AFolderIsRefusedForTheReasonOfItsLog) {
  const Scratch scratch;
  scratch.write("README", "notes\n");
  scratch.write("slurm.out", "{'loss': 1.9, 'epoch': 0.5}\n");
  EXPECT_THAT(refusal([&] { return read_path(scratch.path()); }), HasSubstr("slurm.out: has no times in it"));
}

}  // namespace
}  // namespace epochcast::tests
