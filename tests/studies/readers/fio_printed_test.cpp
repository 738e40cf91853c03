// fio's text and terse outputs.

#include <fmt/format.h>

#include "tests/studies/readers/storage_reading.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;
using testing::Not;

Reading read_printed_fio(std::string_view text) { return read_text(text, R"({"tier": "local"})"); }

void expect_megabytes_per_s(const Reading& reading, const std::vector<double>& expected) {
  ASSERT_EQ(reading.rows.size(), expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i) {
    EXPECT_NEAR(reading.rows[i].at("bandwidth_bytes_per_s").get<double>() / 1e6, expected[i], 0.002 * expected[i]);
  }
}

TEST(FioText, GivesTheRowsOfItsGroups) {
  const std::string text = sample_log("fio-text.txt");
  for (const std::string& saved : {text, as_labelled_by_srun(text)}) {
    const Reading reading = read_printed_fio(saved);
    expect_megabytes_per_s(reading, {600, 200, 2000});
    EXPECT_EQ(reading.column("access"), "read write read");
    EXPECT_EQ(storage_layout(reading), "1 1 1 x 2 2 4");
    EXPECT_EQ(reading.column("queue_depth"), "24 24 1");
    EXPECT_EQ(reading.column("transfer_bytes"), "65536 65536 1048576");
    EXPECT_EQ(reading.warnings, "");
  }
}

TEST(FioText, OutvotesAFigureThatLostItsCarry) {
  const std::string text =
      with_changed(sample_log("fio-text.txt"), "BW=1907MiB/s (2000MB/s)(", "BW=1.0GiB/s (2000MB/s)(");
  expect_megabytes_per_s(read_printed_fio(text), {600, 200, 2000});
}

TEST(FioText, GivesIdsInUtf8) {
  const std::string latin1 = with_changed(sample_log("fio-text.txt"), "stream", "str\xf6m");
  EXPECT_THAT(read_printed_fio(latin1).column("id"), HasSubstr("job.log:str\ufffdm:read"));
}

TEST(FioText, ReadsTheBinaryUnitsOfVersion2) {
  const Reading reading = read_printed_fio(
      "old: (groupid=0, jobs=2): err= 0: pid=7: Tue May  3 09:00:00 2016\n"
      "  read : io=1000.0MB, bw=102400KB/s, iops=25600, runt= 10000msec\n"
      "Run status group 0 (all jobs):\n");
  EXPECT_EQ(reading.column("bandwidth_bytes_per_s") + " " + reading.column("transfer_bytes"), "104857600 4096");
}

TEST(FioText, TellsInterimReportsFromAppendedRuns) {
  const std::string whole = sample_log("fio-text.txt");
  const std::string interim =
      with_changed(whole, "BW=1907MiB/s (2000MB/s)(18.6GiB/10000", "BW=4768MiB/s (5000MB/s)(9537MiB/2000");
  const std::string report = whole.substr(whole.find("mixed: (groupid"));
  expect_megabytes_per_s(read_printed_fio(interim + report), {600, 200, 2000});
  expect_megabytes_per_s(read_printed_fio(interim + whole), {600, 200, 5000, 600, 200, 2000});
  const Reading two_hosts = read_printed_fio(interim + with_changed(report, "pid=5", "pid=9"));
  EXPECT_EQ(two_hosts.rows.size(), 6);
  EXPECT_THAT(two_hosts.warnings, HasSubstr("several hosts"));
}

TEST(FioText, NamesWhatIsNoMeasurement) {
  const std::string text = sample_log("fio-text.txt");
  const auto changed = [&](std::string_view from, std::string_view to) {
    return read_printed_fio(with_changed(text, from, to));
  };
  expect_megabytes_per_s(changed("jobs=4): err= 0", "jobs=4): err= 5"), {600, 200});
  EXPECT_THAT(changed("ioengine=psync", "ioengine=null").warnings, HasSubstr("moves no data"));
  EXPECT_EQ(changed("rw=randrw", "rw=randwrite").column("access"), "write read");
  EXPECT_THAT(changed("sectors=50781250", "sectors=1000").warnings, HasSubstr("page cache"));
  EXPECT_THAT(read_printed_fio(text.substr(0, text.find("stream: (groupid"))).warnings, HasSubstr("is truncated"));
  EXPECT_THAT(storage_refusal(with_changed(text, "stream: (groupid", "All clients: (groupid")), HasSubstr("--client"));
}

/// A job that reads in requests of 64 KiB, at a depth of 8.
struct TerseJob {
  double megabytes_per_s = 100;
  double percent_of_group = 100;
  double seconds = 10;
  std::string name = "job";
  int group = 0;
  int version = 3;
};

std::string terse_direction(const TerseJob& job, bool active) {
  const double kib_per_s = active ? job.megabytes_per_s * 1e6 / 1024 : 0;
  const auto repeated = [](std::string_view field, std::size_t times) {
    return fmt::format("{};", fmt::join(std::vector(times, field), ";"));
  };
  return fmt::format("{:.0f};{:.0f};{:.0f};{:.0f};", kib_per_s * job.seconds, kib_per_s, kib_per_s / 64,
                     active ? job.seconds * 1000 : 0) +
         repeated("0", 8) + repeated("0%=0", 20) + repeated("0", 6) +
         fmt::format("{:f}%;{:f};", active ? job.percent_of_group : 0, kib_per_s) +
         repeated("0", job.version == 5 ? 7 : 1);
}

std::string terse_lines(const std::vector<TerseJob>& jobs) {
  std::string text;
  for (const TerseJob& job : jobs) {
    text += fmt::format("{};{}{};{};0;", job.version, job.version == 2 ? "" : "fio-3.33;", job.name, job.group);
    text += terse_direction(job, true) + terse_direction(job, false);
    if (job.version != 3) text += terse_direction(job, false);
    text += "1.0%;9.0%;500;0;20;0.1%;0.1%;0.1%;99.7%;0.0%;0.0%;0.0%;0.00%\n";
  }
  return text;
}

Reading read_terse(const std::vector<TerseJob>& jobs) { return read_printed_fio(terse_lines(jobs)); }

TEST(FioTerse, ReadsEveryVersionAndSeparator) {
  for (const int version : {2, 3, 4, 5}) {
    const std::string text = terse_lines({{.megabytes_per_s = 100, .percent_of_group = 25, .version = version},
                                          {.megabytes_per_s = 300, .percent_of_group = 75, .version = version}});
    for (const std::string& saved : {text, with_changed(text, ";", ","), with_changed(text, ";", "\t"),
                                     with_changed(text, ".", ","), "version;name\n" + as_labelled_by_srun(text)}) {
      const Reading reading = read_printed_fio(saved);
      expect_megabytes_per_s(reading, {400});
      EXPECT_EQ(storage_layout(reading) + " x " + reading.column("queue_depth"), "1 x 2 x 8");
      EXPECT_EQ(reading.column("transfer_bytes"), "65536");
      EXPECT_EQ(reading.warnings, "");
    }
  }
}

TEST(FioTerse, IsReadUnderTheNameOfATable) {
  expect_megabytes_per_s(read_text(sample_log("fio-terse.csv"), "{}", "fio.csv"), {1310.72});
}

TEST(FioTerse, IsReadAsASpreadsheetSavesIt) {
  const std::string text = terse_lines({{}});
  expect_megabytes_per_s(read_printed_fio("\"" + with_changed(with_changed(text, ";", "\";\""), "\n", "\"\n")), {100});
  expect_megabytes_per_s(
      read_printed_fio(with_changed(with_changed(text, "3;fio", "3.0;fio"), ";10000;", ";1.00E+04;")), {100});
  for (const char* runtime : {";10.000;", ";10,000;", ";10 000;", ";n/a;"})
    EXPECT_THAT(storage_refusal(with_changed(text, ";10000;", runtime)), HasSubstr("line 1: field 9: must be a whole"));
}

TEST(FioTerse, PartsAppendedRunsByTheJobsShares) {
  // Runs of 1, 2 and 4 jobs of one speed. Any four of the lines would add up to the last run.
  const TerseJob half{.percent_of_group = 50}, quarter{.percent_of_group = 25};
  const Reading reading = read_terse({{}, half, half, quarter, quarter, quarter, quarter});
  expect_megabytes_per_s(reading, {100, 200, 400});
  EXPECT_FALSE(reading.rows[0].contains("processes_per_node"));
  EXPECT_EQ(reading.rows[2].at("processes_per_node"), 4);
  EXPECT_THAT(reading.warnings, HasSubstr("--set processes_per_node"));
}

TEST(FioTerse, DividesAllBytesByTheWholeTime) {
  // 30 MB each. The quick job's share of 500% is printed as 100%.
  const Reading reading =
      read_terse({{.megabytes_per_s = 30, .seconds = 1}, {.megabytes_per_s = 3, .percent_of_group = 50}});
  expect_megabytes_per_s(reading, {6});
}

TEST(FioTerse, TakesTheLastOfInterimLines) {
  const Reading interim = read_terse({{.megabytes_per_s = 500, .seconds = 2}, {.megabytes_per_s = 240}});
  expect_megabytes_per_s(interim, {240});
  EXPECT_THAT(interim.warnings, HasSubstr("interim"));
  // The same bytes again, but more slowly, are another run.
  const Reading repeated = read_terse({{.megabytes_per_s = 125, .seconds = 8}, {}});
  expect_megabytes_per_s(repeated, {125, 100});
  EXPECT_THAT(repeated.warnings, Not(HasSubstr("interim")));
}

TEST(FioTerse, SaysWhatItCannotTell) {
  EXPECT_THAT(read_terse({{.percent_of_group = 0, .name = "a"}, {.percent_of_group = 0, .name = "b"}}).warnings,
              HasSubstr("do not show whether their jobs ran together"));
  EXPECT_THAT(storage_refusal(terse_lines({{.percent_of_group = 25}})), HasSubstr("lines are missing"));
  EXPECT_THAT(storage_refusal(terse_lines({{.name = "a;b"}})), HasSubstr("line 1: its fields"));
  EXPECT_THAT(storage_refusal(terse_lines({{}, {.name = "All clients"}})), HasSubstr("--client"));
  const std::string line = terse_lines({{.name = "cut"}});
  for (std::size_t kept = line.find("cut"); kept < line.find("99.7%"); kept += 7) {
    const Reading reading = read_printed_fio(terse_lines({{}}) + line.substr(0, kept));
    EXPECT_EQ(reading.rows.size(), 1);
    EXPECT_THAT(reading.warnings, HasSubstr("line 2: is truncated"));
  }
}

}  // namespace
}  // namespace epochcast::tests
