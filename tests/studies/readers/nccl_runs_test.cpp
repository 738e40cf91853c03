// Runs of nccl-tests and rccl-tests that are not what they seem, who wrote them, and their JSON and CSV reports.

#include <boost/algorithm/string/replace.hpp>

#include "tests/studies/readers/reading.hpp"

namespace epochcast::tests {
namespace {

using boost::replace_all_copy;
using testing::HasSubstr;

std::string rank_line(int rank, std::string_view host, int device, int pid, int group = 0) {
  return fmt::format("#  Rank {} Group {} Pid {} on {} device {} [0000:{}7:00] GPU\n", rank, group, pid, host, device,
                     device);
}

/// An all-reduce of 4 MB in 500 us on two nodes of two GPUs. That is 8 GB/s, and 1.5 times that on the bus.
struct NcclText {
  std::string start = "# Collective test starting: all_reduce_perf\n# nThread 1 nGpus 1 minBytes 8 agg iters: 1\n";
  std::string ranks =
      rank_line(0, "a", 0, 10) + rank_line(1, "a", 1, 11) + rank_line(2, "b", 0, 12) + rank_line(3, "b", 1, 13);
  std::string header =
      "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
      "# (B)  (elements) (us) (GB/s) (GB/s) (us) (GB/s) (GB/s)\n";
  std::string rows = "4000000 1000000 float sum -1 500.0 8.00 12.00 0 400.0 10.00 15.00 0\n";
  std::string end = "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 13.5\n";

  [[nodiscard]] std::string text() const { return start + ranks + header + rows + end; }
};

std::string nccl_text_with(std::string_view old, std::string_view instead) {
  return replace_all_copy(NcclText().text(), old, instead);
}

std::string layout_read(const Reading& reading) { return reading.column("nodes") + " x " + reading.column("ranks"); }

TEST(NcclRun, APlainOneHasNoWarning) {
  const Reading reading = read_text(NcclText().text());
  EXPECT_EQ(layout_read(reading) + " " + reading.column("time_us") + reading.warnings, "2 x 4 500");
}

TEST(NcclRun, TakesAForcedAlgorithmFromADictionaryOrAPodsSpecification) {
  for (const char* above : {"\"NCCL_ALGO\": \"Tree\",\n", "{'NCCL_DEBUG': 'INFO', 'NCCL_ALGO': 'Tree'}\n",
                            "  - name: NCCL_ALGO\n    value: \"Tree\"\n"}) {
    EXPECT_EQ(read_text(above + NcclText().text()).column("algorithm"), "tree") << above;
  }
  const std::string other = "- name: NCCL_ALGO\n- name: SHAPE\n  value: Tree\n";
  EXPECT_EQ(read_text(other + NcclText().text()).column("algorithm"), "default");
}

TEST(NcclRun, WarnsWhereAPartOfTheMachineWasTurnedOff) {
  const auto warnings = [](const std::string& above) { return read_text(above + "\n" + NcclText().text()).warnings; };
  EXPECT_THAT(warnings("a:1:1 [0] NCCL INFO NCCL_IB_DISABLE set by environment to 1."), HasSubstr("InfiniBand"));
  EXPECT_THAT(warnings("a:1:1 [0] NCCL INFO Using network Socket"), HasSubstr("over TCP"));
  EXPECT_THAT(warnings("export NCCL_P2P_DISABLE=1"), HasSubstr("NVLink"));
  EXPECT_THAT(warnings("mpirun -x NCCL_NVLS_ENABLE=0 all_reduce_perf"), HasSubstr("NVSwitches"));
  EXPECT_THAT(warnings("NCCL_MAX_NCHANNELS=2"), HasSubstr("channels"));
  EXPECT_EQ(warnings("export NCCL_IB_DISABLE=0 NCCL_NET=IB NCCL_NVLS_ENABLE=1"), "");
  const std::string one_node =
      "export NCCL_IB_DISABLE=1\n" + replace_all_copy(nccl_text_with("b device 0 [0000:07", "a device 2 [0000:27"),
                                                      "b device 1 [0000:17", "a device 3 [0000:37");
  EXPECT_EQ(layout_read(read_text(one_node)) + read_text(one_node).warnings, "1 x 4");
}

TEST(NcclRun, ProcessesThatRanAloneAreRunsOfOneNode) {
  NcclText log{.start = "# nThread 1 nGpus 2 minBytes 8\n",
               .ranks = rank_line(0, "a", 0, 10) + rank_line(0, "b", 0, 20) + rank_line(1, "a", 1, 10) +
                        rank_line(1, "b", 1, 20)};
  log.start = "srun ./all_reduce_perf -g 2\n" + log.start + log.start;
  log.header += log.header;
  log.rows = "4000000 1000000 float sum -1 500.0 8.00 8.00 0\n" + log.end +
             "4000000 1000000 float sum -1 400.0 10.00 10.00 0\n";
  const Reading reading = read_text(log.text());
  EXPECT_EQ(layout_read(reading) + ", " + reading.column("time_us"), "1 1 x 2 2, 500 400");
  EXPECT_THAT(reading.warnings, HasSubstr("2 separate runs, each on 1 node with 2 ranks"));
}

TEST(NcclRun, MixedJobsHaveNoLayout) {
  NcclText log;
  log.ranks += replace_all_copy(log.ranks, "Pid 1", "Pid 2");
  const Reading reading = read_text(log.text());
  EXPECT_EQ(reading.column("nodes"), "-");
  EXPECT_THAT(reading.warnings, HasSubstr("some are listed twice"));
}

TEST(NcclRun, OneThatDiedBeforeItsTableAddsNoRanksToTheNext) {
  const NcclText log;
  const Reading reading = read_text(log.start + rank_line(0, "c", 0, 30) + rank_line(4, "d", 0, 31) + log.text());
  EXPECT_EQ(layout_read(reading), "2 x 4");
  EXPECT_THAT(reading.warnings, HasSubstr("truncated"));
}

TEST(NcclRun, NodesWithOneNameAreToldByTheirGpus) {
  const Reading reading = read_text(nccl_text_with("on b", "on a"));
  EXPECT_EQ(layout_read(reading), "2 x 4");
  EXPECT_THAT(reading.warnings, HasSubstr("2 nodes are taken to share that name"));
}

TEST(NcclRun, GpusThatAllLookAlikeAreNoSignOfMoreNodes) {
  const std::string bound = replace_all_copy(nccl_text_with("1 [0000:17:00]", "0 [0x01]"), "[0000:07:00]", "[0x01]");
  const Reading reading = read_text(bound);
  EXPECT_EQ(layout_read(reading) + reading.warnings, "2 x 4");
  EXPECT_THAT(read_text(replace_all_copy(bound, "on b", "on a")).warnings, HasSubstr("may share that name"));
}

TEST(NcclRun, ASplitGivesTheGroupOfRankZeroWhateverItsNumber) {
  const NcclText log{.ranks = rank_line(0, "a", 0, 10, 1) + rank_line(1, "a", 1, 11, 1) + rank_line(2, "b", 0, 12, 3) +
                              rank_line(3, "b", 1, 13, 3),
                     .rows = "4000000 1000000 float sum -1 500.0 8.00 8.00 0\n"};
  const Reading reading = read_text(log.text());
  EXPECT_EQ(layout_read(reading), "1 x 2");
  EXPECT_THAT(reading.warnings, HasSubstr("several groups"));
}

TEST(NcclRun, CpuTimeIsReplacedByTheTimeThatAlgbwGives) {
  NcclText log{.rows = "400 100 float sum -1 9.1 0.02 0.03 0\n4000000 1000000 float sum -1 9.4 8.00 12.00 0\n"};
  const Reading unmarked = read_text(log.text());
  EXPECT_THAT(unmarked.warnings, HasSubstr("but algbw is 0.02"));
  log.header = replace_all_copy(log.header, " time", " cputime");
  const Reading reading = read_text(log.text());
  EXPECT_EQ(reading.column("time_us"), "500");
  EXPECT_THAT(reading.warnings, AllOf(HasSubstr("taken from algbw"), HasSubstr("too few digits")));
}

TEST(NcclRun, WhatIsNotOnePlainCallIsSkipped) {
  const std::string plain = NcclText().text();
  for (const auto& [text, why] : std::vector<std::pair<std::string, std::string>>{
           {nccl_text_with("12.00 0", "12.00 77"), "#wrong"},
           {nccl_text_with("15.00 0", "15.00 1e+06"), "#wrong"},
           {replace_all_copy(nccl_text_with("#wrong", "error"), "12.00 0", "12.00 3e+00*"), "failed their check"},
           {nccl_text_with("0 OK", "2 FAILED"), "Out of bounds"},
           {nccl_text_with("agg iters: 1", "agg iters: 4"), "groups of 4 (-m)"},
           {nccl_text_with("all_reduce", "alltoallv"), "\"alltoallv_perf\""},
           {nccl_text_with("all_reduce", "all_reduce_bias"), "\"all_reduce_bias_perf\""},
           {"./all_reduce_perf -R 2 -D 1\n" + plain, "(-D)"},
           {"./all_reduce_perf --memory_type=host\n" + plain, "host memory"}}) {
    const Reading reading = read_text(text + plain);
    EXPECT_EQ(reading.rows.size(), 1) << why;
    EXPECT_THAT(reading.warnings, AllOf(HasSubstr(why), HasSubstr("(skipped)")));
  }
}

TEST(NcclRun, OptionsThatShiftTheTimesAreWarnedOf) {
  const std::string plain = NcclText().text();
  EXPECT_THAT(read_text("./all_reduce_perf -a 2\n" + plain).warnings, HasSubstr("its fastest rank (-a 2)"));
  EXPECT_EQ(read_text("jsrun -a 2 ./all_reduce_perf -a 3\n" + plain).warnings, "");
  EXPECT_THAT(read_text(nccl_text_with("#  Rank 0", "# Blocking Enabled: wait\n#  Rank 0")).warnings,
              HasSubstr("(-z)"));
}

TEST(NcclRun, FurtherColumnsAreNeitherTimesNorFailures) {
  const NcclText log{
      .header =
          "# size count type redop root time algbw busbw #wrong i_min i_max i_p99 i_cv% time algbw busbw #wrong "
          "i_min i_max i_p99 i_cv% timestamp\n",
      .rows =
          "4000000 1000000 float sum -1 500.0 8.00 12.00 0 490 510 509 1.2 400.0 10.00 15.00 N/A 390 410 409 1.1 "
          "2025-03-01 10:00:00\n"};
  const Reading reading = read_text(log.text());
  EXPECT_EQ(reading.column("time_us") + reading.warnings, "500");
  const Reading rounded = read_text(replace_all_copy(nccl_text_with("#wrong", "error"), "12.00 0", "12.00 2e-07"));
  EXPECT_EQ(rounded.column("time_us") + rounded.warnings, "500");
}

TEST(NcclRun, TheFiguresAloneGiveTheOperationAndTheRanks) {
  const NcclText log;
  const std::string bare = replace_all_copy(log.header + log.rows + log.end, "#", "");
  const Reading reading = read_text(bare, R"({"nodes": 2})");
  EXPECT_EQ(reading.column("op") + " " + layout_read(reading) + reading.warnings, "allreduce 2 x 4");
  EXPECT_THAT(read_text(bare, R"({"nodes": 2, "ranks": 16})").warnings, HasSubstr("ranks: the log says 4"));
  const std::string shortened = nccl_text_with("#  Rank 3", "...");
  EXPECT_THAT(read_text(shortened, R"({"nodes": 2, "ranks": 8})").warnings, HasSubstr("would be 14.00 and not 12"));
}

TEST(NcclRun, AnEarlyAllGatherCountsOnlyTheOtherRanksParts) {
  const NcclText log{.start = "# nThread 1 nGpus 1 minBytes 8\n",
                     .header = "# size count type time algbw busbw error\n",
                     .rows = "4000000 250000 float 500.0 6.00 6.00 0e+00\n"};
  const Reading reading = read_text(log.text());
  EXPECT_EQ(reading.column("op") + " " + layout_read(reading) + reading.warnings, "allgather 2 x 4");
}

TEST(NcclRun, SaysHowManyGpusAThreadDrivesWhereATableWouldAssumeOtherwise) {
  EXPECT_EQ(read_text(NcclText().text()).column("devices_per_thread"), "-");
  EXPECT_EQ(read_text(nccl_text_with("nGpus 1", "nGpus 2")).column("devices_per_thread"), "2");
  const NcclText one_node{.ranks = rank_line(0, "a", 0, 10) + rank_line(1, "a", 1, 11),
                          .rows = "4000000 1000000 float sum -1 500.0 8.00 8.00 0\n"};
  EXPECT_EQ(read_text(one_node.text()).column("devices_per_thread"), "1");
}

TEST(NcclLibrary, RcclIsKnownByItsBannersOrItsGpus) {
  const std::string plain = NcclText().text();
  for (const auto& [text, library] : std::vector<std::pair<std::string, std::string>>{
           {"RCCL version 2.18.3+hip6.0 HEAD:abc\n" + plain, "rccl 2.18.3"},
           {"RCCL version : 2.22.3-HEAD:abc\n" + plain, "rccl 2.22.3"},
           {"NCCL version 2.7.8+hip\n" + plain, "rccl 2.7.8"},
           {"rccl-tests: Version develop:abc\n" + plain, "rccl -"},
           {nccl_text_with("] GPU", "] AMD Instinct MI210"), "rccl -"},
           {"NCCL version 2.21.5+cuda12.4\n" + plain, "nccl 2.21.5"},
           {"NCCL_COLLNET_ENABLE=1\n" + plain, "nccl-sharp -"},
           {"RCCL version 2.18.3\n" + plain + nccl_text_with("] GPU", "] NVIDIA A40"), "rccl nccl 2.18.3 -"}}) {
    const Reading reading = read_text(text);
    EXPECT_EQ(reading.column("library") + " " + reading.column("library_version") + reading.warnings, library);
  }
}

TEST(NcclLibrary, AStatedOneThatContradictsTheLogIsWarnedOf) {
  const std::string plain = NcclText().text();
  EXPECT_THAT(read_text("RCCL version 2.18.3\n" + plain, R"({"library": "nccl"})").warnings,
              HasSubstr("library: the log says rccl; the stated nccl is used"));
  EXPECT_THAT(read_text(plain, R"({"library": "openmpi"})").warnings, HasSubstr("the log says nccl"));
  EXPECT_EQ(read_text(plain, R"({"library": "rccl"})").warnings, "");
  EXPECT_EQ(read_text(plain, R"({"library": "nccl-sharp"})").warnings, "");
}

TEST(NcclChoice, IsTakenFromACommandTheEnvironmentOrTheLibrarysReport) {
  for (const auto& [above, choices] : std::vector<std::pair<std::string, std::string>>{
           {"$ NCCL_ALGO=Ring ./build/all_reduce_perf -g 1", "ring default, - -"},
           {"mpirun -x NCCL_PROTO=LL128 \\\n -x NCCL_ALGO=NVLSTree \\\n all_reduce_perf", "nvls-tree default, ll128 -"},
           {"srun --export=ALL,NCCL_ALGO=Tree,NCCL_DEBUG=INFO all_reduce_perf", "tree default, - -"},
           {"a:1:1 [0] NCCL INFO NCCL_PROTO set by environment to Simple", "default default, simple -"},
           {"+ export NCCL_ALGO=CollnetDirect\n+ NCCL_ALGO=CollnetDirect\n+ ./all_reduce_perf", "sharp sharp, - -"},
           {"NCCL_PROTO=^LL", "default default, ll128,simple ll128,simple"},
           {"export NCCL_ALGO='ring;allreduce:tree'", "tree tree, - -"},
           {"export NCCL_ALGO=allgather:ring", "default default, - -"},
           {"export NCCL_ALGO=Tree\nunset NCCL_ALGO", "default default, - -"},
           {"#export NCCL_ALGO=Tree", "default default, - -"},
           {"NCCL_ALGO: (unset)\nNCCL_PROTO= ./all_reduce_perf", "default default, - -"}}) {
    const Reading reading = read_text(above + "\n" + NcclText().text() + NcclText().text());
    EXPECT_EQ(reading.column("algorithm") + ", " + reading.column("protocol"), choices) << above;
    EXPECT_EQ(reading.warnings.empty(), choices == "default default, - -") << above;
  }
}

TEST(NcclChoice, HoldsOnlyWhereTheOperationHasIt) {
  const auto forced_on = [](std::string_view test) {
    const Reading reading = read_text("export NCCL_ALGO=Tree NCCL_PROTO=LL\n" + nccl_text_with("all_reduce", test));
    return reading.column("algorithm") + " " + reading.column("protocol");
  };
  EXPECT_EQ(forced_on("all_gather"), "default ll");
  EXPECT_EQ(forced_on("alltoall"), "default -");
  EXPECT_THAT(read_text("NCCL_ALGO=^NVLS\n" + NcclText().text()).warnings, HasSubstr("rules out NVLS"));
  const std::string tree = "NCCL_ALGO=Tree\n" + NcclText().text();
  EXPECT_EQ(read_text(tree, R"({"algorithm": "tree"})").warnings, "");
  EXPECT_THAT(read_text(tree, R"({"algorithm": "ring"})").warnings, HasSubstr("the stated ring is used"));
}

TEST(NcclChoice, IsFoundInAJobsLabelledOutput) {
  const Json row = read_text(sample_log("nccl-job.log")).rows.at(0);
  EXPECT_EQ(Json::array({row["library"], row["library_version"], row["algorithm"], row["protocol"]}).dump(),
            R"(["rccl","2.22.3","tree","ll,simple"])");
}

TEST(NcclReport, JsonListsProcessesAndNotRanks) {
  const std::string report = sample_log("nccl-json.json");
  const Reading reading = read_text(report);
  EXPECT_EQ(fmt::format("{} {} {} {}{}", reading.column("op"), layout_read(reading), reading.column("time_us"),
                        reading.column("library_version"), reading.warnings),
            "allgather 2 x 4 500 2.28.3");
  const auto with = [&](const char* old, const char* instead) {
    return read_text(replace_all_copy(report, old, instead));
  };
  EXPECT_EQ(with("NCCL_DEBUG=WARN", "NCCL_PROTO=LL").column("protocol"), "ll");
}

TEST(NcclReport, JsonIsCheckedAsTheTextIs) {
  const std::string report = sample_log("nccl-json.json");
  const auto with = [&](const char* old, const char* instead) {
    return read_text(replace_all_copy(report, old, instead));
  };
  EXPECT_EQ(with(R"("time":500.0)", R"("cpu_time":7.0)").column("time_us"), "500");
  EXPECT_EQ(with(R"("nwrong":null)", R"("nwrong":3.0)").rows.size(), 0);
  EXPECT_EQ(with(R"(iterations":1)", R"(iterations":8)").rows.size(), 0);
  const Reading unlisted = with(R"("ngpus":2)", R"("ngpus":1)");
  EXPECT_EQ(layout_read(unlisted) + " " + unlisted.column("time_us"), "- x - 500");
  EXPECT_THAT(refusal([&] { return with(R"("time":500.0)", R"("time":"nan")"); }), HasSubstr("wrote no timings"));
}

TEST(RcclReport, CsvHasAColumnThatItsHeaderLacksAndDoesNotKnowTheNodes) {
  const std::string table = sample_log("rccl-csv.csv");
  const Reading reading = read_text(table, "{}", "results.csv");
  EXPECT_EQ(fmt::format("{}, {}, {}", reading.column("library"), layout_read(reading), reading.column("time_us")),
            "rccl rccl, - - x 8 8, 500 800");
  EXPECT_THAT(reading.warnings, HasSubstr("nodes: the log does not say"));
  for (const std::string& text :
       {replace_all_copy(table, ",", ", "), replace_all_copy(table, "collective,", "collective,nodes,")}) {
    const Reading stated = read_text(text, R"({"nodes": 2})");
    EXPECT_EQ(stated.column("time_us") + stated.warnings, "500 800");
  }
  EXPECT_EQ(read_text(replace_all_copy(table, "21.875,\"0\"", "21.875,\"9\"")).column("time_us"), "500");
}

TEST(RcclReport, JsonIsAListOrARecordOnEachLine) {
  const std::string list = sample_log("rccl-json.json");
  const std::string lines = replace_all_copy(list.substr(2, list.size() - 4), "},", "}");
  for (const std::string& text : {list, lines}) {
    const Reading reading = read_text(text);
    EXPECT_EQ(reading.column("op") + " " + layout_read(reading) + " " + reading.column("time_us") + reading.warnings,
              "reduce-scatter 1 x 4 500");
  }
  EXPECT_EQ(read_text(lines.substr(lines.find('\n') + 1)).column("time_us"), "400");
  EXPECT_THAT(read_text(replace_all_copy(list, "ReduceScatter", "AlltoAllv")).warnings, HasSubstr("\"AlltoAllv\""));
}

}  // namespace
}  // namespace epochcast::tests
