#include "tests/studies/readers/storage_reading.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

/// A test as IO500 leaves it, with no summary.
std::string ior_test(std::string_view options, std::string_view results, std::string_view command = "-w") {
  return fmt::format(
      "IOR-4.0.0: MPI Coordinated Test of Parallel I/O\nCommand line        : ior {}\nOptions:\n"
      "api                 : POSIX\n{}\nResults:\n"
      "access bw(MiB/s) IOPS Latency(s) block(KiB) xfer(KiB) open(s) wr/rd(s) close(s) total(s) iter\n{}",
      command, options, results);
}

std::string ior_layout(int nodes, int tasks, int on_first, std::string_view more = "") {
  return fmt::format("nodes : {}\ntasks : {}\nclients per node : {}\n{}", nodes, tasks, on_first, more);
}

std::string ior_result(std::string_view access, double mib_per_s, double seconds = 10, double transfer_kib = 1024) {
  return fmt::format("{} {} 1 0.1 1024 {} 0.0 {} 0.0 {} 0\n", access, mib_per_s, transfer_kib, seconds, seconds);
}

TEST(IorLog, GivesTheMeanOverRepetitions) {
  const std::string log = sample_log("ior.txt");
  const Reading reading = read_text(log);
  EXPECT_EQ(reading.column("access"), "write read");
  EXPECT_EQ(reading.column("bandwidth_bytes_per_s"), "209715200 419430400");
  EXPECT_EQ(reading.column("nodes") + " " + reading.column("transfer_bytes"), "4 4 1048576 1048576");
  const Reading cut = read_text(log.substr(0, log.find("300.00") + 2));
  EXPECT_EQ(cut.column("bandwidth_bytes_per_s"), "104857600 419430400");
  EXPECT_THAT(cut.warnings, HasSubstr("truncated"));
}

TEST(IorLog, TakesTheNodesFromTheirOwnLine) {
  const Reading uneven = read_text(ior_test(ior_layout(7, 70, 16), ior_result("write", 500)));
  EXPECT_EQ(storage_layout(uneven), "7 x 10");
  EXPECT_THAT(uneven.warnings, HasSubstr("70 tasks lie unevenly on 7 nodes"));
  const Reading old = read_text(ior_test("nodes=1\napi = POSIX\nclients = 12 (4 per node)", ior_result("write", 500)));
  EXPECT_EQ(storage_layout(old), "3 x 4");
  EXPECT_EQ(old.warnings, "");
}

TEST(IorLog, CountsOnlyTheNodesOfTheTasksThatTookPart) {
  const Reading two = read_text(ior_test(ior_layout(4, 16, 8), ior_result("write", 500), "-w -N 16"));
  EXPECT_EQ(storage_layout(two), "2 x 8");
  EXPECT_THAT(two.warnings, HasSubstr("the log says 4"));
  EXPECT_EQ(storage_layout(read_text(ior_test(ior_layout(4, 3, 8), ior_result("write", 500)))), "1 x 3");
}

TEST(IorLog, IsTruncatedOnlyIfAResultIsMissing) {
  const std::string layout = ior_layout(2, 8, 4), write = ior_result("write", 500);
  EXPECT_EQ(read_text(ior_test(layout, write)).warnings, "");
  EXPECT_EQ(read_text(ior_test(layout, ior_result("read", 500), "-r -R -G -17")).warnings, "");
  EXPECT_EQ(read_text(ior_test(layout + "repetitions : 9", write + "Max Write: 500 MiB/sec", "-w -T 1")).warnings, "");
  for (const std::string& cut :
       {ior_test(layout, write, "-w -r"), ior_test(layout, write, "-F"), ior_test(layout + "repetitions : 2", write),
        ior_test(layout, write) + ior_test(layout, ""), ior_test(layout, "") + sample_log("ior.txt")}) {
    EXPECT_THAT(read_text(cut).warnings, HasSubstr("is truncated")) << cut;
  }
}

TEST(IorLog, LeavesOutTestsThatMeasuredNothingOrFailed) {
  const std::string layout = ior_layout(2, 8, 4), write = ior_result("write", 500);
  const std::string dry = ior_test(layout + "dryRun : 1", write);
  EXPECT_THAT(storage_refusal(dry), HasSubstr("dry run"));
  EXPECT_THAT(storage_refusal(ior_test(layout, write, "-w --dryRun")), HasSubstr("dry run"));
  EXPECT_THAT(storage_refusal(with_changed(ior_test(layout, write), "POSIX", "DUMMY")), HasSubstr("DUMMY"));
  EXPECT_THAT(storage_refusal(ior_test(layout, write + "WARNING: Incorrect data on write (3 errors found).")),
              HasSubstr("incorrect data"));
  const Reading both = read_text(dry + ior_test(layout, ior_result("write", 2)));
  EXPECT_EQ(both.column("bandwidth_bytes_per_s"), "2097152");
  EXPECT_THAT(both.warnings, HasSubstr("(skipped)"));
  EXPECT_THAT(read_text(ior_test(layout + "test filename : /dev/shm/t", write)).warnings, HasSubstr("in memory"));
}

TEST(IorLog, ChecksTheBandwidthAgainstBytesOverTime) {
  const auto warnings = [](std::string_view more, const std::string& results) {
    return read_text(ior_test(ior_layout(2, 8, 4, "aggregate filesize : 10 GiB\n").append(more), results)).warnings;
  };
  EXPECT_EQ(warnings("", ior_result("write", 1024)), "");
  EXPECT_THAT(warnings("", ior_result("write", 1073.74)), HasSubstr("over its time give 1024 MiB/s"));
  EXPECT_EQ(warnings("stonewallingTime : 10", ior_result("write", 100)), "");
  const std::string moved = "WARNING: Using actual aggregate bytes moved = 1048576000.\n";
  EXPECT_EQ(warnings("", moved + ior_result("write", 100)), "");
  EXPECT_THAT(warnings("stonewallingTime : 10", moved + ior_result("write", 200)), HasSubstr("give 100 MiB/s"));
}

TEST(IorLog, WarnsOfReadsFromThePageCacheOnlyWhereAllSignsAgree) {
  const auto warnings = [](std::string_view order, double read, std::string_view command) {
    return read_text(ior_test(ior_layout(2, 8, 4, "ordering inter file : ").append(order),
                              ior_result("write", 3000) + ior_result("read", read), command))
        .warnings;
  };
  EXPECT_THAT(warnings("no tasks offsets", 30000, "-F"), HasSubstr("10.0 times as fast"));
  EXPECT_EQ(warnings("no tasks offsets", 6000, "-F"), "");
  EXPECT_EQ(warnings("no tasks offsets", 30000, "-F --posix.odirect"), "");
  EXPECT_EQ(warnings("constant task offset", 30000, "-F -C"), "");
}

TEST(IorLog, WarnsOfCopiesThatEachRanAlone) {
  const auto began = [](std::string_view time) {
    return with_changed(ior_test(ior_layout(1, 1, 1), ior_result("write", 90)),
                        "Options:", fmt::format("Began : {}", time));
  };
  EXPECT_THAT(read_text(began("10:00:00") + began("10:00:00")).warnings, HasSubstr("began in the same second"));
  EXPECT_EQ(read_text(began("10:00:00") + began("10:00:11")).warnings, "");
}

TEST(IorLog, GivesOddTransfersToTheByteAndTheDepthOfAio) {
  const std::string log = ior_test(ior_layout(2, 8, 4, "xfersize : 47008 bytes"), ior_result("write", 5, 10, 45.91),
                                   "-w --aio.max-pending=24");
  EXPECT_EQ(read_text(log).column("transfer_bytes") + " " + read_text(log).column("queue_depth"), "47008 -");
  EXPECT_EQ(read_text(with_changed(log, "POSIX", "AIO")).column("queue_depth"), "24");
}

TEST(IorLog, TakesTheSummarysMeanWhereThereAreNoRepetitions) {
  const Reading second = read_text(sample_log("ior-2.txt"));
  EXPECT_EQ(second.column("bandwidth_bytes_per_s"), "524288000 734003200");
  EXPECT_EQ(storage_layout(second) + " " + second.column("transfer_bytes"), "3 3 x 2 2 2097152 2097152");
  EXPECT_EQ(second.warnings, "");
  const Reading alone = read_text(
      "Operation Max(MiB) Min(MiB) Mean(MiB) StdDev Mean(s) Test# #Tasks tPN reps xsize aggsize API RefNum\n"
      "read 30.00 10.00 20.00 10.00 5.0 0 10 5 2 4096 104857600 POSIX 0\n");
  EXPECT_EQ(alone.column("bandwidth_bytes_per_s") + " " + alone.column("transfer_bytes"), "20971520 4096");
  EXPECT_EQ(storage_layout(alone), "2 x 5");
}

TEST(IorJson, IsReadThoughItIsNotValid) {
  const std::string json = sample_log("ior-json.json");
  const std::string mangled = "IOR-3.2.0: MPI Coordinated Test of Parallel I/O\n" +
                              with_changed(json, "],\n        [{", "\n]\nCommencing write performance test: now\n{");
  for (const std::string& text : {json, mangled, with_changed(json, "\n", ""), as_labelled_by_srun(json)}) {
    const Reading reading = read_text(text);
    EXPECT_EQ(reading.column("bandwidth_bytes_per_s"), "2.14748365e+09 3.22122547e+09");
    EXPECT_EQ(storage_layout(reading) + " " + reading.column("transfer_bytes"), "3 3 x 4 4 4194304 4194304");
    EXPECT_EQ(reading.warnings, "");
  }
  const Reading cut = read_text(json.substr(0, json.find("3072") + 2));
  EXPECT_EQ(cut.column("bandwidth_bytes_per_s"), "1.07374182e+09 2.14748365e+09");
  EXPECT_THAT(cut.warnings, HasSubstr("is truncated"));
  EXPECT_THAT(storage_refusal(with_changed(json, "\"dryRun\": 0", "\"dryRun\": 1")), HasSubstr("dry run"));
}

TEST(IorCsv, NeedsItsNodesStated) {
  const std::string csv = sample_log("ior-csv.csv");
  for (const Reading& reading :
       {read_text(csv, R"({"nodes": 3})", "summary.csv"),
        read_text(as_labelled_by_srun("Starting, at last\n" + csv + "done"), R"({"nodes": 3})"),
        read_text(csv, R"({"processes_per_node": 4})")}) {
    EXPECT_EQ(reading.column("bandwidth_bytes_per_s"), "2.14748365e+09 3.22122547e+09");
    EXPECT_EQ(storage_layout(reading), "3 3 x 4 4");
    EXPECT_EQ(reading.warnings, "");
  }
  EXPECT_EQ(read_text(with_changed(csv, ",", "\t"), "{}", "summary.tsv").rows.size(), 2);
  EXPECT_THAT(storage_refusal(with_changed(csv, "write,1024", "wrote,1024")), HasSubstr("line 2: access"));
  EXPECT_THAT(read_text(csv).warnings, HasSubstr("--set nodes=N"));
  EXPECT_EQ(read_text(csv + csv).column("access"), "write read write read");
  const Reading cut = read_text(csv.substr(0, csv.find("3072") + 2));
  EXPECT_EQ(cut.column("bandwidth_bytes_per_s"), "1.07374182e+09 2.14748365e+09");
  EXPECT_THAT(cut.warnings, HasSubstr("is truncated"));
}

}  // namespace
}  // namespace epochcast::tests
