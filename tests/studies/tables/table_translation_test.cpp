#include "studies/tables/table_translation.hpp"

#include <fmt/format.h>

#include "core/input/table.hpp"
#include "core/input/text.hpp"
#include "studies/tables/cases.hpp"
#include "tests/studies/explore/explore_support.hpp"
#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// The cells of a row that are not left out.
Json cells_of(const Input& row) {
  Json cells = Json::object();
  for (const auto& [column, cell] : row.members()) cells[column] = cell.json();
  return cells;
}

struct TranslatedTable {
  std::vector<Input> rows;
  std::vector<std::string> warnings;

  [[nodiscard]] double number(std::string_view column) const { return rows.front().at(column).number(); }
  [[nodiscard]] std::string text(std::string_view column) const { return rows.front().at(column).text(); }
};

/// Also checks that a second translation changes nothing.
TranslatedTable translated_table(const std::string& table, std::string_view set = "{}") {
  const Input stated = Input::parse(set, "--set");
  std::vector<Input> rows = parse_csv(table, "t.csv");
  for (Input& row : rows) row = row.merged(stated);
  Notes notes;
  rows = translate_table(rows, stated, RowUse::kMeasurements, notes);
  for (const Input& row : rows) {
    Notes later;
    const Json cells = cells_of(row);
    EXPECT_EQ(cells_of(translate_table({Input(cells, "")}, Input(), RowUse::kMeasurements, later).front()), cells);
  }
  return {rows, notes.warnings};
}

/// One run of ResNet-50 on ABCI, which has 4 devices in a node.
std::string abci_run(std::string_view header, std::string_view cells) {
  return fmt::format("platform,workload,{}\nabci,resnet50,{}\n", header, cells);
}

TranslatedTable translated_run(std::string_view header, std::string_view cells, std::string_view set = "{}") {
  return translated_table(abci_run(header, cells), set);
}

std::string run_refusal(std::string_view header, std::string_view cells) {
  return refusal([&] { return translated_run(header, cells); });
}

/// Why the table's row is skipped, or "".
std::string reason_to_skip(const std::string& table) {
  std::vector<SkippedRow> skipped;
  measured_cases(translated_table(table).rows, skipped);
  return skipped.empty() ? "" : skipped.front().reason;
}

TEST(OwnHeaders, ABatchSizeIsAmbiguousUntilTheUserSaysWhichItIs) {
  const Scratch scratch;
  const std::string file = scratch.write("runs.csv",
                                         "platform,workload,stack,gpus,batch_size,train_epoch_s\nabci,resnet50,mine,8,"
                                         "64,230\nabci,resnet50,mine,48,64,41\n");
  EXPECT_THAT(refusal([&] {
                return ask_verb("validate", {{"tables", file}});
              }),
              AllOf(HasSubstr("runs.csv: line 2: batch_size: is ambiguous"), HasSubstr("`local_batch`"),
                    HasSubstr("`global_batch`"), HasSubstr("--set")));

  const std::string ours = scratch.write("ours.csv",
                                         "platform,workload,stack,devices,local_batch,train_epoch_s\nabci,resnet50,"
                                         "mine,8,64,230\nabci,resnet50,mine,48,64,41\n");
  EXPECT_EQ(column_of(ask_verb("validate", {{"tables", file}, {"set", {{"local_batch", "64"}}}})["rows"], "predicted"),
            column_of(ask_verb("validate", {{"tables", ours}})["rows"], "predicted"));
}

TEST(OwnHeaders, SettingsAreKnownByTheirUsualNames) {
  for (const char* name :
       {"gpus", "num_gpus", "n_gpus", "NGPUs", "world-size", "# GPUs", "Number of GPUs", "#devices"}) {
    const TranslatedTable table = translated_run(fmt::format("{},step_s", name), "12,1");
    EXPECT_EQ(table.number("devices"), 12) << name;
    EXPECT_THAT(table.warnings, IsEmpty()) << name;
  }
  const TranslatedTable table = translated_table(
      "Cluster,Model,dtype,nnodes,GPUs/node,per_device_train_batch_size,gradient_accumulation_steps,Epoch time (min)\n"
      "abci,resnet50,bf16,3,2,16,4,1.5\n");
  const nlohmann::json expected = {
      {"platform", "abci"}, {"workload", "resnet50"}, {"precision", "bf16"},    {"nodes", 3},
      {"devices", 6},       {"local_batch", 16},      {"grad_accumulation", 4}, {"train_epoch_s", 90}};
  EXPECT_EQ(nlohmann::json(cells_of(table.rows.front())), expected);
  EXPECT_EQ(translated_run("gpus,gpus_per_node,step_s", "6,2,1").number("nodes"), 3);
  EXPECT_EQ(translated_run("nodes,gpus,gpus_per_node,step_s", "1,2,4,1").number("devices"), 2);
}

TEST(OwnHeaders, AHeaderMayStartWithANumberSignAndACommentStaysAComment) {
  const TranslatedTable table = translated_table("# my runs\n# GPUs,platform,workload,step_s\n8,abci,resnet50,1\n");
  EXPECT_EQ(table.number("devices"), 8);
  EXPECT_EQ(table.rows.front().where(), "t.csv: line 3");
  EXPECT_EQ(parse_csv("# by a, b, c, d\nx,y\n# one, two, three\n1,2\n", "t.csv").at(0).json(),
            Json({{"x", "1"}, {"y", "2"}}));
  EXPECT_EQ(parse_csv("x,y\n# one, two\n1,2\n", "t.csv").at(0).json(), Json({{"x", "1"}, {"y", "2"}}));
}

TEST(OwnHeaders, EveryWayToStateAQuarterOfASecondForAStep) {
  // 8 devices take 8 x 32 = 256 samples in a step, so 1,024 a second, or 128 each.
  for (const auto& [name, cell] :
       std::vector<std::pair<const char*, const char*>>{{"step_ms", "250"},
                                                        {"Step time (ms)", "250"},
                                                        {"step_time_s", "0.25"},
                                                        {"ms/step", "250"},
                                                        {"sec_per_step", "0.25"},
                                                        {"Iteration time [\u00b5s]", "250000"},
                                                        {"it/s", "4"},
                                                        {"steps_per_second", "4"},
                                                        {"samples_per_s", "1024"},
                                                        {"img/s", "1024"},
                                                        {"Throughput (images/sec)", "1024"},
                                                        {"train/samples_per_second", "1024"},
                                                        {"samples/s/GPU", "128"},
                                                        {"images_per_gpu_per_s", "128"},
                                                        {"samples per minute", "61440"}}) {
    const TranslatedTable table =
        translated_run(fmt::format("nodes,batch_per_gpu,{}", name), fmt::format("2,32,{}", cell));
    EXPECT_DOUBLE_EQ(table.number("step_s"), 0.25) << name;
    EXPECT_THAT(table.warnings, IsEmpty()) << name;
  }
  // Pairs of devices share a sample: 4 replicas x 32 / 512.
  EXPECT_DOUBLE_EQ(translated_run("gpus,model_parallel,local_batch,samples_per_s", "8,2,32,512").number("step_s"),
                   0.25);
  EXPECT_THAT(run_refusal("gpus,model_parallel,batch_per_gpu,step_s", "8,2,32,1"),
              HasSubstr("batch_per_gpu: is ambiguous"));
}

TEST(OwnHeaders, WithAccumulationAStepIsOnePass) {
  // An update is 4 passes of 8 x 32 samples: 1,024 samples in a second.
  for (const auto& [names, cells] : std::vector<std::pair<const char*, const char*>>{
           {"batch_per_gpu,samples_per_s", "32,1024"},
           {"global_batch_size,samples_per_s", "1024,1024"},
           {"batch_per_gpu,global_batch_size,samples_per_s", "32,1024,1024"},
           {"micro_batch_size,samples_per_s", "32,1024"},
           {"batch_per_gpu,update_ms", "32,1000"},
           {"batch_per_gpu,updates_per_s", "32,1"},
           {"batch_per_gpu,pass_ms", "32,250"},
           {"batch_per_gpu,steps_per_s,samples_per_s", "32,1,1024"}}) {
    EXPECT_DOUBLE_EQ(
        translated_run(fmt::format("gpus,grad_accum,{}", names), fmt::format("8,4,{}", cells)).number("step_s"), 0.25)
        << names;
  }
  EXPECT_THAT(run_refusal("gpus,grad_accum,batch_per_gpu,step_ms", "8,4,32,1000"),
              AllOf(HasSubstr("step_ms: is ambiguous"), HasSubstr("`update_ms`")));
}

TEST(OwnHeaders, AThroughputNeverRestsOnADefault) {
  EXPECT_THAT(run_refusal("gpus,samples_per_s", "8,1000"), HasSubstr("line 2: samples_per_s: needs the batch"));
  EXPECT_THAT(run_refusal("local_batch,samples_per_s", "8,1000"), HasSubstr("needs the size of the job"));
  EXPECT_THAT(run_refusal("gpus,local_batch,sync.method,samples_per_s", "8,8,parameter-server,1000"),
              HasSubstr("asynchronous"));
  EXPECT_THAT(run_refusal("gpus,local_batch,tokens_per_s", "8,8,1000"), HasSubstr("state `sequence_length`"));
  EXPECT_THAT(translated_run("gpus,train_epoch_s,samples_per_s", "8,100,1000").warnings,
              ElementsAre("t.csv: columns not used: samples_per_s", HasSubstr("needs the batch")));
}

TEST(OwnHeaders, TokensAreCountedInTheWorkloadsOwnSequences) {
  // BERT's sequences have 64 tokens here: 8 x 16 x 64 = 8,192 in a step.
  const std::string start = "platform,workload,gpus,batch_per_gpu,";
  EXPECT_DOUBLE_EQ(translated_table(start + "tokens_per_s\nabci,bert-large,8,16,16384\n").number("step_s"), 0.5);
  EXPECT_DOUBLE_EQ(translated_table(start + "seq_len,tok/s/gpu\nabci,bert-large,8,16,64,2048\n").number("step_s"), 0.5);
  EXPECT_THAT(reason_to_skip(start + "seq_len,tokens_per_s\nabci,bert-large,8,16,512,16384\n"),
              HasSubstr("512 is not the 64 tokens of bert-large"));
}

TEST(OwnHeaders, ColumnsThatStateOneThingMustAgree) {
  EXPECT_THAT(run_refusal("devices,gpus,step_s", "8,16,1"),
              HasSubstr("t.csv: line 2: gpus: makes devices 16, but the column `devices` makes it 8"));
  EXPECT_THAT(run_refusal("gpus,world_size,step_s", "8,16,1"), HasSubstr("world_size: makes devices 16"));
  EXPECT_THAT(run_refusal("nodes,gpus,gpus_per_node,step_s", "4,8,4,1"), HasSubstr("gpus_per_node: makes nodes 2"));
  // A rate of one device under the name of the job's.
  EXPECT_THAT(run_refusal("gpus,local_batch,step_ms,samples_per_s", "8,32,250,128"), HasSubstr("correct or remove"));
  // 3.4 a second was printed as 3. The more exact figure is taken.
  EXPECT_DOUBLE_EQ(translated_run("it_per_s,step_ms", "3,294").number("step_s"), 0.294);
  EXPECT_THAT(translated_run("nodes,nnodes,step_s,step_ms", "2,2,0.29,294").warnings, IsEmpty());
  EXPECT_EQ(reason_to_skip(abci_run("nodes,nnodes,step_s", "2,2,0.29")), "");
}

TEST(OwnHeaders, SetWinsUnderEitherName) {
  EXPECT_EQ(translated_run("gpus,step_s", "8,1", R"({"devices": "16"})").number("devices"), 16);
  EXPECT_EQ(translated_run("devices,step_s", "8,1", R"({"gpus": "16"})").number("devices"), 16);
  EXPECT_EQ(translated_run("world_size,step_s", "8,1", R"({"gpus": "16"})").number("devices"), 16);
  EXPECT_THAT(translated_run("amp,step_s", "yes,1", R"({"amp": null, "gpsu": "4"})").warnings,
              ElementsAre("--set: columns not used: gpsu"));
  EXPECT_EQ(translated_table("machine,workload,step_s\nabci,resnet50,1\n", R"({"platform": {"nodes": 5000}})")
                .rows.front()
                .at("platform")
                .json(),
            Json({{"nodes", 5000}, {"extends", "abci"}}));
}

TEST(OwnHeaders, HarmlessColumnsGetOneWarningForTheFile) {
  const std::string extras =
      "date,user,job_id,loss,lr,accuracy,comment,gpu_util,gpu_mem_gb,node_list,batch_id,num_workers,eval_batch_size,"
      "val_precision,learning_rate,model,system,step_time";
  const std::string row = "abci,resnet50,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,V100,1\n";
  const TranslatedTable table =
      translated_table("platform,workload,step_s," + extras + ",gpu,update_freq\n" + row + row);
  EXPECT_THAT(table.warnings, ElementsAre(fmt::format("t.csv: columns not used: {}, gpu, update_freq",
                                                      fmt::join(split(extras, ','), ", "))));
  EXPECT_EQ(table.text("workload"), "resnet50");
  EXPECT_THAT(translated_run("local_batch,batch_size,step_s", "8,64,1").warnings,
              ElementsAre("t.csv: columns not used: batch_size"));
  EXPECT_THAT(translated_run("step_ms,update_ms", "100,4").warnings, ElementsAre("t.csv: columns not used: update_ms"));
  EXPECT_EQ(translated_run("system,step_s", "row 7,1", R"({"platform": "selene"})").text("system"), "row 7");
  EXPECT_EQ(reason_to_skip(abci_run("iterations,step_s", "500,")), "the row has no measurement");
  EXPECT_FALSE(translated_run("step_s,epoch_time_min,epoch_time_max", "1,50,60").rows.front().has("train_epoch_s"));
}

TEST(OwnHeaders, WhatLooksLikeADefaultedSettingIsRefused) {
  for (const auto& [name, remedy] :
       std::vector<std::pair<const char*, const char*>>{{"bs", "local_batch"},
                                                        {"train_batch_size", "global_batch"},
                                                        {"hosts", "nodes"},
                                                        {"ntasks", "devices"},
                                                        {"gpu", "devices"},
                                                        {"gpus_per_node", "devices"},
                                                        {"use_amp", "precision"},
                                                        {"fp16", "precision"},
                                                        {"update_freq", "grad_accumulation"},
                                                        {"spatial_parallel", "model_parallel"}}) {
    EXPECT_THAT(run_refusal(fmt::format("{},step_s", name), "4,1"),
                AllOf(HasSubstr(fmt::format("t.csv: line 2: {}: ", name)), HasSubstr(fmt::format("`{}`", remedy))));
  }
  for (const char* name : {"step_time", "throughput", "it_s", "time_s", "epoch_time"}) {
    EXPECT_THAT(run_refusal(name, "4"), HasSubstr(fmt::format("{}: looks like the measurement", name)));
  }
  EXPECT_THAT(run_refusal("gpus,step_s", "8xV100,1"), HasSubstr("line 2: gpus: must be a finite number"));
}

TEST(OwnHeaders, MicroBatchesBecomeThePassesOfAnUpdate) {
  const TranslatedTable table = translated_run("gpus,gbs,mbs,step_s", "8,64,2,1");
  EXPECT_EQ(table.number("local_batch"), 2);
  EXPECT_EQ(table.number("grad_accumulation"), 4);
  EXPECT_EQ(table.number("step_s"), 0.25);
  EXPECT_THAT(run_refusal("gpus,gbs,mbs,step_s", "8,64,3,1"), HasSubstr("3 does not divide the local batch of 8"));
}

TEST(OwnHeaders, ARunWithASettingThatHasNoModelIsSkipped) {
  for (const char* name : {"tensor_parallel", "context_parallel", "expert_parallel", "failures"}) {
    EXPECT_THAT(reason_to_skip(abci_run(fmt::format("{},step_s", name), "2,1")),
                HasSubstr(fmt::format("a run with {} has no model", name)));
  }
  EXPECT_THAT(reason_to_skip(abci_run("gpus,gbs,tp,samples_per_s", "8,64,2,100")), HasSubstr("tensor_parallel"));
  EXPECT_EQ(
      reason_to_skip(abci_run("gpus,gbs,pp,zero_stage,gradient_checkpointing,samples_per_s", "8,64,2,1,true,100")), "");
  EXPECT_EQ(reason_to_skip(abci_run("tensor_parallel,sharding,shard_group,attention,step_s", "0,0,0,off,1")), "");
  EXPECT_EQ(reason_to_skip(
                abci_run("gpus,gbs,mbs,tensor_parallel,pipeline_parallel,pipeline_schedule,sharding,recompute,step_s",
                         "8,64,8,1,1,1f1b,none,no,1")),
            "");
}

TEST(OwnHeaders, FsdpIsFullShardingAndNotTheFirstStageOfZero) {
  EXPECT_EQ(translated_run("fsdp,step_s", "1,1").number("sharding"), 3);
  EXPECT_EQ(translated_run("fsdp,step_s", "SHARD_GRAD_OP,1").number("sharding"), 2);
}

TEST(OwnHeaders, OtherKindsOfTableKeepTheirOwnMeanings) {
  for (const char* table : {"network,batch_per_device,device,devices,samples_per_s,step_ms\nresnet50,32,v100,4,9,9\n",
                            "model,network,method,gpus,batch_per_gpu,samples_per_s\na,b,c,4,32,9\n"}) {
    const TranslatedTable translated = translated_table(table);
    EXPECT_EQ(translated.rows.front().json(), parse_csv(table, "").front().json());
    EXPECT_THAT(translated.warnings, IsEmpty());
  }
  const TranslatedTable collective =
      translated_table("system,op,num_nodes,ppn,Size (B),Time (ms),busbw\nabci,allreduce,4,2,1024,1.5,3\n");
  EXPECT_EQ(collective.number("ranks"), 8);
  EXPECT_EQ(collective.number("bytes"), 1024);
  EXPECT_DOUBLE_EQ(collective.number("time_us"), 1500);
  EXPECT_THAT(collective.warnings, ElementsAre("t.csv: columns not used: busbw"));
  for (const auto& [table, cause] : std::vector<std::pair<std::string, const char*>>{
           {"platform,op,nodes,size,time_us\nabci,allreduce,2,4,9\n", "size: looks like the size of the message"},
           {"device,op,batch,in_channels,stride,time_us\nv100,conv,1,3,2,9\n", "stride: would be ignored"},
           {"network,batch_per_device,device,amp,step_ms\nresnet50,32,v100,yes,9\n", "amp: looks like the precision"},
           {"access,nodes,MB/s\nread,2,900\n", "mb/s: looks like the measurement"}}) {
    EXPECT_THAT(refusal([&text = table] { return translated_table(text); }), HasSubstr(cause));
  }
}

TEST(OwnHeaders, ReadPrintsOurNamesAndKeepsWhatItCannotTranslate) {
  const Json rows = {{{"Model", "resnet50"}, {"# GPUs", 8}, {"batch_size", 64}, {"img/s", 900}},
                     {{"gpus", 2}, {"x", 1}}};
  Session session;
  EXPECT_EQ(
      ask_verb("read", {{"files", rows}}, session),
      Json({{{"batch_size", 64}, {"img/s", 900}, {"workload", "resnet50"}, {"devices", 8}}, {{"gpus", 2}, {"x", 1}}}));
  EXPECT_THAT(session.notes.warnings, ElementsAre(HasSubstr("row 2: its columns are those of no known table"),
                                                  HasSubstr("batch_size: is ambiguous"), HasSubstr("img/s: needs")));
}

TEST(OwnHeaders, QuestionsIgnoreMeasurementsAndFailOneByOne) {
  const Scratch scratch;
  const std::string file = scratch.write(
      "q.csv", "machine,model,gpus,batch_size,step_ms,epoch_s\nabci,resnet50,8,,n/a,?\nabci,resnet50,8,64,,\n");
  const Json answers = ask_verb("predict", {{"table", file}});
  EXPECT_EQ(answers.at(0).at("nodes"), 2);
  EXPECT_THAT(answers.at(1).at("error").get<std::string>(), HasSubstr("line 3: batch_size: is ambiguous"));
}

TEST(OwnHeaders, ResultsFedBackAreLeftAsTheyAre) {
  const Json question = {{"platform", "abci"}, {"workload", "resnet50"}, {"nodes", 2}};
  const std::string results = to_csv(ask_verb("predict", {{"table", Json::array({question})}}));
  const TranslatedTable table = translated_table(results);
  EXPECT_EQ(table.rows.front().json(), parse_csv(results, "").front().json());
  EXPECT_THAT(table.warnings, IsEmpty());
}

TEST(OwnHeaders, APathUnderAnotherNameIsStillRelativeToItsTable) {
  Notes notes;
  const std::vector<Input> rows = translate_table(parse_csv("machine,op,nodes,bytes\nm.json,bcast,2,8\n", "a/t.csv"),
                                                  Input(), RowUse::kMeasurements, notes);
  EXPECT_EQ(rows.front().at("platform").path(), "a/m.json");
}

}  // namespace
}  // namespace epochcast::tests
