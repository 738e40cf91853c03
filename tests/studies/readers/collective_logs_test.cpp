#include <boost/algorithm/string/replace.hpp>
#include <map>

#include "core/input/table.hpp"
#include "core/input/text.hpp"
#include "tests/studies/readers/reading.hpp"

namespace epochcast::tests {
namespace {

using boost::replace_all_copy;
using testing::HasSubstr;

TEST(NcclTestsLog, GivesLayoutVersionAndOutOfPlaceTimes) {
  const Reading reading = read_text(sample_log("nccl.log"));
  EXPECT_EQ(reading.column("bytes"), "1024 32768 1048576");
  EXPECT_EQ(reading.column("time_us"), "20.48 40.96 262.1");
  const Json& row = reading.rows.at(0);
  EXPECT_EQ(Json::array({row["op"], row["nodes"], row["ranks"], row["library_version"]}).dump(),
            R"(["allreduce",2,4,"2.27.3"])");
  EXPECT_EQ(reading.warnings, "");
}

TEST(NcclTestsLog, RankPrefixesColoursAndMessagesInsideARowChangeNothing) {
  const std::string log = sample_log("nccl.log");
  for (const std::string& text :
       {replace_all_copy(log, "\n", "\r\n 0: "), replace_all_copy(log, " ", "\u00a0"),
        replace_all_copy(log, "\n", "\x1b[0m\n\x1b[1;32m"), replace_all_copy(log, "\n", "\n[1,0]<stdout>:"),
        replace_all_copy(log, "-1 ", "-1n01:101:101 [0] NCCL INFO Launch mode Parallel\n ")}) {
    const Reading reading = read_text(text);
    EXPECT_EQ(reading.column("time_us") + " " + reading.column("ranks"), "20.48 40.96 262.1 4 4 4");
  }
}

TEST(NcclTestsLog, AnUnnamedTestIsKnownByItsBusBandwidth) {
  const std::string unnamed = replace_all_copy(sample_log("nccl.log"), "all_reduce_perf", "");
  const std::string scatter = replace_all_copy(unnamed, "4.00    6.00", "4.00    3.00");
  EXPECT_EQ(read_text(unnamed + scatter).column("op"),
            "allreduce allreduce allreduce reduce-scatter reduce-scatter reduce-scatter");
  const std::string either = replace_all_copy(scatter, "sum", "none");
  EXPECT_THAT(refusal([&] { return read_text(either); }), HasSubstr("job.log: op: the log does not say"));
  const Reading hinted = read_text(either, "{}", "all_gather.log");
  EXPECT_EQ(hinted.rows.at(0)["op"], "allgather");
  EXPECT_THAT(hinted.warnings, HasSubstr("op: taken as allgather from the file's name"));
}

TEST(NcclTestsLog, AShortenedListOfRanksIsNotTakenForTheJob) {
  const std::string log = replace_all_copy(sample_log("nccl.log"), "#  Rank  2 Group  0 Pid    201 on", "...");
  const Reading reading = read_text(log);
  EXPECT_FALSE(reading.rows.at(0).contains("ranks") || reading.rows.at(0).contains("nodes"));
  EXPECT_THAT(reading.warnings, HasSubstr("ranks: the log lists 3, which does not fit its bus bandwidth"));
  const Reading stated = read_text(log, R"({"nodes": 2, "ranks": 4})");
  EXPECT_EQ(stated.column("ranks") + stated.warnings, "4 4 4");
}

TEST(NcclTestsLog, AShortenedListIsSeenWhereTheBusBandwidthCannotShowIt) {
  const std::string whole = replace_all_copy(replace_all_copy(sample_log("nccl.log"), "all_reduce_perf", "reduce_perf"),
                                             "4.00    6.00", "4.00    4.00");
  EXPECT_EQ(read_text(whole).column("ranks"), "4 4 4");
  const auto with = [&](std::string_view rank, std::string_view instead) {
    const std::size_t at = whole.find(rank);
    return read_text(std::string(whole).replace(at, whole.find('\n', at) - at, instead));
  };
  EXPECT_EQ(with("#\n#     ", "Starting...").warnings, "");
  for (const Reading& reading : {with("#  Rank  1", ""), with("#  Rank  3", "# ..."), with("#  Rank  3", "[…]")}) {
    EXPECT_FALSE(reading.rows.at(0).contains("ranks"));
    EXPECT_THAT(reading.warnings, HasSubstr("the log lists 3, and leaves some out"));
  }
}

TEST(ImbLog, TakesTheSlowestRankAndTheWholeBuffer) {
  const Reading reading = read_text(sample_log("imb.out"), R"({"nodes": 2})");
  EXPECT_EQ(reading.column("bytes"), "32 8192");
  EXPECT_EQ(reading.column("time_us"), "5 9");
  EXPECT_THAT(reading.warnings, HasSubstr("only some of the ranks"));
}

TEST(OsuLog, NeedsItsRanksStatedOrReportsWhereItFoundThem) {
  EXPECT_THAT(refusal([] { return read_text(sample_log("osu.out")); }), HasSubstr("ranks: the log does not say"));
  const Reading reading = read_text(sample_log("osu.out"), "{}", "osu_n2_ppn4.out");
  EXPECT_EQ(reading.column("op"), "pingpong pingpong alltoall");
  EXPECT_EQ(reading.column("bytes"), "0 8 128");
  EXPECT_EQ(reading.column("time_us"), "1.1 1.25 6.5");
  EXPECT_THAT(reading.warnings, HasSubstr("ranks: taken as 8 from the file's name"));
}

TEST(CollectiveLogs, ALogCutAnywhereGivesOnlyTrueRows) {
  for (const std::string_view name : {"nccl.log", "imb.out", "osu.out"}) {
    const std::string log = sample_log(name);
    const std::string whole = read_text(log, "{}", "n2_ppn4").column("time_us") + " ";
    for (std::size_t length = 0; length < log.size(); length += 3) {
      Reading cut;
      if (!refusal([&] { return cut = read_text(log.substr(0, length), "{}", "n2_ppn4"); }).empty() || cut.rows.empty())
        continue;
      ASSERT_THAT(whole, testing::StartsWith(cut.column("time_us") + " ")) << name << " at " << length;
      // OSU prints nothing to end a test, so a cut between its lines cannot be seen.
      if (name != "osu.out" && cut.column("time_us") + " " != whole) {
        ASSERT_THAT(cut.warnings, HasSubstr("truncated"));
      }
    }
  }
}

TEST(CollectiveLogs, LabelsOfLaunchersAndLostHashesChangeNothing) {
  for (const std::string_view name : {"nccl.log", "imb.out", "osu.out"}) {
    const auto figures = [](const std::string& text) {
      const Reading reading = read_text(text, "{}", "n2_ppn4");
      return fmt::format("{}, {}, {}, {}, {} warnings", reading.column("op"), reading.column("ranks"),
                         reading.column("bytes"), reading.column("time_us"), std::ranges::count(reading.warnings, '/'));
    };
    const std::string log = sample_log(name);
    for (const char* label :
         {"", "[0] ", "1: 0: ", "[prterun-n01-77@1,0]<stdout>: ", "Sat Mar  1 10:00:{:02} 2025[1,0]<stdout>:",
          "n01.hsn.example.org 0: ", "gpu-07: ", "[default0]:", "2025-03-01T10:00:{:02}.123456789Z ",
          "[pod/tests-launcher-x7/main] ", "tests-1  | ", "[2025-03-01 10:00:{:02}] ", "10:00:{:02} ", "{:6}\t"}) {
      std::string labelled;
      int second = 0;
      for (const std::string_view line : split(log, '\n'))
        labelled += fmt::format(fmt::runtime(label), ++second) + std::string(line) + "\n";
      EXPECT_EQ(figures(labelled), figures(log)) << name << " after " << label;
      EXPECT_EQ(figures(replace_all_copy(labelled, "#", "")), figures(log)) << name << " without # after " << label;
    }
  }
}

TEST(CollectiveLogs, OpenMpisTagsInsideARowChangeNothing) {
  const std::string tagged = replace_all_copy(sample_log("nccl.log"), "\n", "\n[1,0]<stdout>:");
  EXPECT_EQ(read_text(replace_all_copy(tagged, "-1 ", "-1[1,0]<stdout>: ")).column("time_us"), "20.48 40.96 262.1");
}

TEST(CollectiveLogs, ARowThatIsCommentedOutIsNotRead) {
  EXPECT_EQ(read_text(replace_all_copy(sample_log("nccl.log"), "  32768 ", "# 32768 ")).column("bytes"),
            "1024 1048576");
}

TEST(CollectiveLogs, TooManyRowsAreRefused) {
  std::string log = sample_log("nccl.log");
  log.resize(log.find("# Out of bounds"));
  for (int i = 0; i < 200'000; ++i) log += "8 2 float sum -1 9.5 0.1 0.1 0\n";
  EXPECT_THAT(refusal([&] { return read_text(log); }), HasSubstr("job.log: holds more than the limit of 200000 rows"));
}

TEST(CollectiveLogs, EveryPublicLogGivesItsRecordedRows) {
  SKIP_WITHOUT_DATA();
  using Times = std::map<std::string, double>;
  const auto add = [](Times& times, const std::string& raw, const Input& row) {
    times[fmt::format("{} {} {} {} {}", raw, row.at("op").text(), row.at("nodes").count(), row.at("ranks").count(),
                      row.at("bytes").count(0))] += row.at("time_us").number();
  };
  Times recorded;
  for (const Input& row : parse_csv(read_file(data_path("collectives/recorded.csv"), kLargestLogBytes), "")) {
    if (row.has("raw")) add(recorded, data_path("collectives/raw/" + row.at("raw").text()), row);
  }
  Times read;
  const Reading reading = read_path(data_path("collectives/raw"));
  for (const Json& row : reading.rows) add(read, row["raw"], Input(row, ""));
  ASSERT_EQ(read.size(), recorded.size());
  for (const auto& [key, time] : recorded) EXPECT_NEAR(read[key], time, 1e-5 * time) << key;
}

}  // namespace
}  // namespace epochcast::tests
