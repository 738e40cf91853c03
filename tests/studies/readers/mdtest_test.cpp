#include "tests/studies/readers/storage_reading.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

std::string mdtest_run(std::string_view command, std::string_view body, int tasks = 8, int nodes = 2) {
  return fmt::format(
      "mdtest-3.3.0 was launched with {} total task(s) on {} node(s)\nCommand line used: mdtest {}\n{}"
      "-- finished at 02/11/2025 10:00:58 --\n",
      tasks, nodes, command, body);
}

std::string mdtest_summary(int tasks, double read, std::string_view title = "SUMMARY rate") {
  return fmt::format(
      "{0} tasks, 6000 files\n{1}: (of 1 iterations)\n Operation Max Min Mean Std Dev\n"
      " File creation : 7.0 7.0 7.0 0.0\n File stat : 9.0 9.0 9.0 0.0\n File read : {2} {2} {2} 0.0\n",
      tasks, title, read);
}

TEST(MdtestLog, GivesTheMeanRateOfFileReads) {
  const std::string log = sample_log("mdtest.txt");
  for (const std::string& text : {log, as_labelled_by_srun(log), with_changed(log, "rate:", "rate (in ops/sec):")}) {
    const Reading reading = read_text(text);
    EXPECT_EQ(reading.column("tier") + " " + reading.column("access"), "shared open");
    EXPECT_EQ(reading.column("files_per_s") + " " + storage_layout(reading) + reading.warnings, "36000 4 x 8");
  }
  EXPECT_EQ(read_text(mdtest_run("-n 750", mdtest_summary(8, 1200, "SUMMARY"))).column("files_per_s"), "1200");
  EXPECT_THAT(storage_refusal(log.substr(0, log.find("36000") + 2)), HasSubstr("ends without a result"));
}

TEST(MdtestLog, TakesTheIterationsMeanAndNotTheRanks) {
  const std::string body =
      "8 tasks, 800 files\nSUMMARY rate: (of 2 iterations)\n"
      "Operation per Rank: Max Min Mean per Iteration: Max Min Mean Std Dev\nFile read 90 50 70 500 400 450 70.7\n";
  EXPECT_EQ(read_text(mdtest_run("", body)).column("files_per_s"), "450");
}

TEST(MdtestLog, DividesTheFilesByTheTimeUnlessAStonewallChangedThem) {
  EXPECT_EQ(read_text(mdtest_run("'-Z'", mdtest_summary(8, 2.5, "SUMMARY time"))).column("files_per_s"), "2400");
  EXPECT_THAT(storage_refusal(mdtest_run("'-Z' '-W' '30'", mdtest_summary(8, 2.5, "SUMMARY time"))), HasSubstr("-P"));
  EXPECT_EQ(read_text(mdtest_run("'-W' '30'", mdtest_summary(8, 75))).column("files_per_s"), "75");
}

TEST(MdtestLog, GivesARowForEachNumberOfTasks) {
  const std::string tests = mdtest_summary(2, 100) + mdtest_summary(4, 200) + mdtest_summary(8, 300);
  const Reading filled = read_text(mdtest_run("-f 2 -l 8", "Nodemap: 11110000\n" + tests));
  EXPECT_EQ(filled.column("files_per_s") + filled.warnings, "100 200 300");
  EXPECT_EQ(storage_layout(filled), "1 1 2 x 2 4 4");
  EXPECT_EQ(storage_layout(read_text(mdtest_run("-f 2 -l 8", "Nodemap: 10101010\n" + tests))), "2 2 2 x 1 2 4");
  EXPECT_THAT(read_text(mdtest_run("-f 2 -l 8", tests)).warnings, HasSubstr("fill one node after another"));
}

TEST(MdtestLog, LeavesOutRunsThatOpenedNoFiles) {
  const std::string summary = mdtest_summary(8, 500), stat_only = mdtest_run("-T", mdtest_summary(8, 0));
  EXPECT_THAT(storage_refusal(stat_only), HasSubstr("run it with -E"));
  EXPECT_THAT(storage_refusal(mdtest_run("\"-a\" \"DUMMY\"", summary)), HasSubstr("DUMMY"));
  EXPECT_THAT(storage_refusal(mdtest_run("-S", with_changed(summary, "6000 files", "1 file"))),
              HasSubstr("shared file"));
  EXPECT_THAT(storage_refusal(mdtest_run("-X", summary + "ERROR: verifying the data read!\n")),
              HasSubstr("wrong data"));
  EXPECT_THAT(storage_refusal(mdtest_run("", summary, 8, 0)), HasSubstr("tasks and nodes"));
  const Reading both = read_text(stat_only + mdtest_run("-E", summary));
  EXPECT_EQ(both.column("files_per_s"), "500");
  EXPECT_THAT(both.warnings, HasSubstr("(skipped)"));
}

TEST(MdtestLog, WarnsOfCachedOpensAndLargeReads) {
  const auto warnings = [](std::string_view command, double rate) {
    return read_text(mdtest_run(command, mdtest_summary(8, rate))).warnings;
  };
  EXPECT_THAT(warnings("-F", 800'000), HasSubstr("100000 files a second"));
  EXPECT_EQ(warnings("-F -N 1", 800'000), "");
  EXPECT_EQ(warnings("-F -e 3901", 80'000), "");
  EXPECT_THAT(warnings("-F -e=1m", 800), HasSubstr("1048576 bytes"));
}

TEST(MdtestLog, IsReadBesideIorInOneJobsOutput) {
  const std::string verbose = mdtest_run("-v", "api : POSIX\ntasks : 8\n" + mdtest_summary(8, 500));
  const Reading reading = read_text(sample_log("ior.txt") + verbose + sample_log("ior-2.txt"));
  EXPECT_EQ(reading.column("access") + reading.warnings, "write read write read open");
}

}  // namespace
}  // namespace epochcast::tests
