#include "tests/studies/readers/storage_reading.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

/// A job that moved so many MB in so many seconds, in requests of 1 MB.
Json fio_entry(std::string_view name, double megabytes, double seconds, const Json& options = Json::object(),
               const std::string& direction = "read") {
  return {{"jobname", name},
          {"groupid", 0},
          {"job options", options},
          {direction,
           {{"io_bytes", megabytes * 1e6},
            {"bw_bytes", megabytes * 1e6 / seconds},
            {"iops", megabytes / seconds},
            {"runtime", seconds * 1000}}}};
}

Json fio_entry_with(Json entry, const Json& more) {
  entry.update(more);
  return entry;
}

std::string fio_report(const std::vector<Json>& jobs, const Json& more = Json::object()) {
  return fio_entry_with({{"fio version", "fio-3.38"}, {"jobs", jobs}}, more).dump(2) + "\n";
}

Reading read_fio_text(std::string_view text) { return read_text(text, R"({"tier": "shared"})"); }
Reading read_fio_jobs(const std::vector<Json>& jobs) { return read_fio_text(fio_report(jobs)); }
std::string fio_rates(const Reading& reading) { return reading.column("bandwidth_bytes_per_s"); }

TEST(FioLog, SumsTheJobsOfAGroup) {
  // The second group ran with group_reporting, which fio 3.33 does not list among its options.
  const Reading reading = read_text("note: queue depth will be capped at 1\n" + sample_log("fio.json"));
  EXPECT_EQ(reading.column("bandwidth_bytes_per_s"), "24576000 8192000 524288000");
  EXPECT_EQ(reading.column("transfer_bytes"), "4096 4096 1048576");
  EXPECT_EQ(reading.column("traffic_share"), "0.75 0.25 1");
  EXPECT_EQ(reading.column("processes_per_node") + " " + reading.column("queue_depth"), "2 2 2 16 16 1");
  EXPECT_THAT(refusal([] { return read_text("Run status group 0 (all jobs):\n"); }), HasSubstr("--output-format=json"));
}

TEST(FioLog, DividesAllBytesByTheWholeTime) {
  const Reading uneven = read_fio_jobs({fio_entry("quick", 30, 1), fio_entry("slow", 30, 10)});
  EXPECT_EQ(fio_rates(uneven) + " " + uneven.column("transfer_bytes"), "6000000 1000000");
  EXPECT_THAT(uneven.warnings, HasSubstr("add up to 3.3e+07"));
  EXPECT_EQ(read_fio_jobs({fio_entry("a", 30, 9.9), fio_entry("b", 30, 10)}).warnings, "");
  Json wrong = fio_entry("a", 30, 10);
  wrong["read"]["bw_bytes"] = 9e6;
  EXPECT_EQ(fio_rates(read_fio_jobs({wrong})), "3000000");
  EXPECT_THAT(read_fio_jobs({wrong}).warnings, HasSubstr("over its runtime"));
}

TEST(FioLog, PlacesJobsThatStartLate) {
  const Json first = fio_entry("first", 60, 10);
  const Reading delayed = read_fio_jobs({first, fio_entry("b", 60, 10, {{"startdelay", "5000ms"}})});
  EXPECT_EQ(fio_rates(delayed) + " " + storage_layout(delayed), "8000000 1 x 2");
  for (const Json& options : {Json{{"wait_for", "first"}}, Json{{"startdelay", "1m"}}}) {
    const Reading in_turn = read_fio_jobs({first, fio_entry("b", 60, 10, options)});
    EXPECT_EQ(fio_rates(in_turn) + " " + storage_layout(in_turn), "6000000 1 x 1");
  }
  const auto started = [&](double ms) { return fio_entry_with(first, {{"job_start", 1.7e12 + ms}}); };
  EXPECT_EQ(fio_rates(read_fio_jobs({started(0), started(2000)})), "10000000");
  EXPECT_EQ(fio_rates(read_fio_jobs({started(0), started(20)})), "12000000");
}

TEST(FioLog, SharesTheTrafficOnlyWhileBothDirectionsRun) {
  const Json writer = fio_entry("w", 40, 20, Json::object(), "write");
  // The reads, at 6 MB/s, meet 2 MB/s of writes. The 40 MB of writes meet 60 MB of reads.
  EXPECT_EQ(read_fio_jobs({fio_entry("r", 60, 10), writer}).column("traffic_share"), "0.75 0.4");
  EXPECT_EQ(read_fio_jobs({writer, fio_entry("r", 60, 10, {{"wait_for", "w"}})}).column("traffic_share"), "1 1");
  const Reading verified =
      read_fio_jobs({fio_entry_with(writer, fio_entry("w", 40, 1, {{"rw", "write"}, {"verify", "md5"}}))});
  EXPECT_EQ(verified.column("access") + " " + verified.column("traffic_share"), "write 1");
  EXPECT_THAT(verified.warnings, HasSubstr("only to verify"));
}

TEST(FioLog, SumsGroupsOnlyIfTheyRanTogether) {
  const auto two_groups = [](const Json& options, int elapsed, const Json& start = nullptr) {
    return read_fio_jobs({fio_entry_with(fio_entry("a", 10, 10), {{"elapsed", elapsed}, {"job_start", 1e6}}),
                          fio_entry_with(fio_entry("b", 20, 10, options), {{"groupid", 1}, {"job_start", start}})});
  };
  const Reading in_turn = two_groups({{"stonewall", ""}}, 21);
  EXPECT_EQ(fio_rates(in_turn) + in_turn.warnings, "1000000 2000000");
  EXPECT_EQ(fio_rates(two_groups({{"new_group", "1"}}, 21)), "1000000 2000000");
  EXPECT_EQ(fio_rates(two_groups({{"new_group", "1"}}, 11)), "3000000");
  EXPECT_EQ(fio_rates(two_groups(Json::object(), 11, 1e6 + 3)), "3000000");
  EXPECT_THAT(two_groups(Json::object(), 11).warnings, HasSubstr("some ran at once"));
}

TEST(FioLog, TakesTheLastOfInterimReports) {
  const auto report = [](double megabytes, double seconds) { return fio_report({fio_entry("a", megabytes, seconds)}); };
  const std::string interim = report(90, 10) + "Jobs: 1 (f=1): [R(1)] {\n" + report(120, 20);
  const Reading whole = read_fio_text(interim + report(150, 30));
  EXPECT_EQ(fio_rates(whole) + whole.warnings, "5000000");
  const Reading cut = read_fio_text(interim + report(150, 30).substr(0, 90));
  EXPECT_EQ(fio_rates(cut), "6000000");
  EXPECT_THAT(cut.warnings, HasSubstr("is truncated"));
  EXPECT_THAT(storage_refusal(report(150, 30).substr(0, 90)), HasSubstr("is truncated"));
  EXPECT_EQ(fio_rates(read_fio_text(report(150, 30) + report(180, 30))), "5000000 6000000");
}

TEST(FioLog, TellsAppendedRunsFromInterimReportsByTheirClocks) {
  const auto report = [](double megabytes, double seconds, int elapsed, int time) {
    return fio_report({fio_entry_with(fio_entry("a", megabytes, seconds), {{"elapsed", elapsed}})},
                      {{"timestamp", time}});
  };
  const Reading appended = read_fio_text(report(90, 10, 11, 1000) + report(120, 20, 21, 1021));
  EXPECT_EQ(fio_rates(appended) + appended.warnings, "9000000 6000000");
  EXPECT_EQ(appended.column("id"), "job.log:a:read job.log:a:read:2");
  // After ramp_time the counters start again.
  EXPECT_EQ(fio_rates(read_fio_text(report(90, 10, 11, 1000) + report(20, 5, 21, 1010))), "4000000");
  EXPECT_THAT(read_fio_text(report(90, 10, 11, 1000) + report(80, 10, 11, 1000)).warnings,
              HasSubstr("overlap in time"));
  // With --status-interval=1, the second report has run for under 2 s.
  const auto second = [](int number) {
    return fio_report({fio_entry_with(fio_entry("a", 90.0 * number, number - 0.1), {{"elapsed", number}})},
                      {{"timestamp_ms", 1'000'000 + 1000 * number}});
  };
  EXPECT_EQ(read_fio_text(second(1) + second(2) + second(3)).rows.size(), 1);
  EXPECT_EQ(read_fio_text(report(90, 0.9, 1, 1001) + report(180, 1.9, 2, 1002)).rows.size(), 1);
}

TEST(FioLog, HasAQueueOnlyWithAnAsynchronousEngine) {
  const auto depth = [](std::string_view engine, const Json& more = Json::object()) {
    return read_fio_jobs({fio_entry("a", 1, 1, fio_entry_with({{"ioengine", engine}, {"iodepth", "24"}}, more))})
        .column("queue_depth");
  };
  for (const char* engine : {"mmap", "pvsync2", "splice", "libcufile", "gfapi"})
    EXPECT_EQ(depth(engine), "1") << engine;
  for (const char* engine : {"io_uring", "posixaio", "gfapi_async"}) EXPECT_EQ(depth(engine), "24") << engine;
  EXPECT_EQ(depth("psync", {{"io_submit_mode", "offload"}}), "24");
  EXPECT_EQ(depth("libaio", {{"iodepth", "1k"}}), "1024");
}

TEST(FioLog, SettlesDoubtfulOptionsByTheHistogramAndTheRunTime) {
  const auto at_depth = [](const std::string& level, const Json& options = Json::object()) {
    return fio_entry_with(fio_entry("a", 10, 10, options), {{"iodepth_level", {{"1", 1}, {level, 99}}}});
  };
  const std::string two_globals =
      with_changed(fio_report({at_depth("4")}), "\"jobs\"",
                   R"("global options": {"ioengine": "libaio", "iodepth": "6", "iodepth": "32"}, "jobs")");
  EXPECT_EQ(read_fio_text(two_globals).column("queue_depth"), "6");
  EXPECT_EQ(read_fio_jobs({at_depth(">=64")}).column("queue_depth"), "64");
  EXPECT_THAT(read_fio_jobs({at_depth("2", {{"ioengine", "libaio"}, {"iodepth", "16"}})}).warnings,
              HasSubstr("about 2"));
  const Json merged = fio_entry_with(fio_entry("a", 10, 10, {{"numjobs", "2"}}), {{"job_runtime", 49'990}});
  EXPECT_EQ(storage_layout(read_fio_jobs({merged})), "1 x 5");
}

TEST(FioLog, LeavesOutJobsThatMeasuredNoStorage) {
  for (const char* engine : {"null", "net", "falloc", "filecreate"}) {
    EXPECT_THAT(storage_refusal(fio_report({fio_entry("a", 1, 1, {{"ioengine", engine}})})),
                HasSubstr("moves no data"));
  }
  EXPECT_THAT(storage_refusal(fio_report({fio_entry("a", 1, 1, Json::object(), "trim")})), HasSubstr("only trims"));
  for (const char* key : {"error", "total_err"}) {
    const Reading reading = read_fio_jobs({fio_entry("a", 1, 1), fio_entry_with(fio_entry("b", 7, 1), {{key, 5}})});
    EXPECT_EQ(fio_rates(reading), "1000000");
    EXPECT_THAT(reading.warnings, HasSubstr("the job \"b\" failed (skipped)"));
  }
}

TEST(FioLog, WarnsOfThrottlesAndMemory) {
  EXPECT_THAT(read_fio_jobs({fio_entry("a", 1, 1, {{"rate_iops", "1"}})}).warnings,
              HasSubstr("held back by `rate_iops`"));
  EXPECT_THAT(read_fio_jobs({fio_entry("a", 1, 1, {{"filename", "/dev/zero"}})}).warnings, HasSubstr("in memory"));
  const auto warnings = [](int sectors, const Json& options = Json::object()) {
    const Json drive{{"read_ios", 100}, {"read_sectors", sectors}};
    return read_fio_text(fio_report({fio_entry("a", 512, 2, options)}, {{"disk_util", Json::array({drive})}})).warnings;
  };
  EXPECT_THAT(warnings(100'000), HasSubstr("page cache"));
  EXPECT_EQ(warnings(1'000'000), "");
  EXPECT_EQ(warnings(100'000, {{"direct", "1"}}), "");
}

TEST(FioLog, PartsUnifiedReportsByTheOptions) {
  const auto unified = [](const Json& options) { return read_fio_jobs({fio_entry("a", 80, 10, options, "mixed")}); };
  EXPECT_EQ(unified(Json::object()).column("access") + " " + fio_rates(unified(Json::object())), "read 8000000");
  const Reading writes = unified({{"rw", "randwrite:8"}});
  EXPECT_EQ(writes.column("access") + writes.warnings, "write");
  EXPECT_EQ(fio_rates(unified({{"rw", "randrw"}, {"rwmixwrite", "25"}})), "6000000 2000000");
  const Reading sized = unified({{"rw", "rw"}, {"bs", "500000,1500000"}});
  EXPECT_EQ(fio_rates(sized) + " " + sized.column("transfer_bytes"), "2000000 6000000 500000 1500000");
  EXPECT_THAT(sized.warnings, HasSubstr("unified_rw_reporting=both"));
  const Json both = fio_entry_with(fio_entry("a", 80, 10), fio_entry("a", 80, 10, Json::object(), "mixed"));
  EXPECT_EQ(fio_rates(read_fio_jobs({both})), "8000000");
}

TEST(FioLog, ReadsVersion2InKibibytes) {
  const Reading reading = read_fio_text(R"({"fio version" : "fio-2.2.8", "jobs" : [{"jobname" : "old",
      "read" : {"io_bytes" : 1000, "bw" : 62, "iops" : 15, "runtime" : 16000, "total_ios" : 250}}]})");
  EXPECT_EQ(fio_rates(reading) + " " + reading.column("transfer_bytes") + reading.warnings, "64000 4096");
}

TEST(FioLog, IsFoundAmongOtherOutputAndWithRepeatedKeys) {
  const std::string report =
      with_changed(fio_report({fio_entry("a}", 70, 10, {{"filename", "x"}})}), R"("filename": "x")",
                   R"("filename": "x", "numjobs": "9", "filename": "y", "numjobs": "3")");
  for (const std::string& text :
       {report, as_labelled_by_srun(report), with_changed(report, "\"iops\"", "\"bw_dev\" : -nan, \"iops\""),
        "{\"job\": 1}\n5\" drive;99%" + ("\n;9%" + report), report + "Run status group 0 (all jobs):\n}\n"}) {
    const Reading reading = read_fio_text(text);
    EXPECT_EQ(fio_rates(reading) + " " + storage_layout(reading) + reading.warnings, "7000000 1 x 3");
  }
  EXPECT_THAT(storage_refusal("3;fio-3.33;a;0;0;4096"), HasSubstr("is truncated"));
  EXPECT_THAT(storage_refusal(with_changed(report, "\"groupid\"", "oops")), HasSubstr("not valid JSON"));
  EXPECT_THAT(storage_refusal("{\"fio version\": " + std::string(70, '[') + "}"), HasSubstr("limit of 64 levels"));
}

TEST(FioClients, AreNodesAndTheirSumIsNotCountedAgain) {
  const std::string log = sample_log("fio-clients.json");
  const Reading reading = read_fio_text(log);
  EXPECT_EQ(fio_rates(reading) + " " + storage_layout(reading) + reading.warnings, "1.5e+09 2 x 4");
  EXPECT_EQ(reading.column("queue_depth"), "8");
  EXPECT_EQ(storage_layout(read_fio_text(with_changed(log, "\"left\", \"port\" : 8765", "\"right\", \"port\" : 1"))),
            "1 x 8");
  EXPECT_THAT(read_fio_text(with_changed(log, ": 30000000000", ": 45000000000")).warnings, HasSubstr("only 3e+10"));
}

TEST(FioClients, HaveTheirInterimReportsInTheSameList) {
  const auto entry = [](std::string_view host, double megabytes, double seconds, std::string_view clones) {
    return fio_entry_with(fio_entry("a", megabytes, seconds, {{"numjobs", clones}}), {{"hostname", host}});
  };
  const auto read = [](const std::vector<Json>& entries) {
    const Reading reading = read_fio_text(with_changed(fio_report(entries), "\"jobs\"", "\"client_stats\""));
    return fio_rates(reading) + " " + storage_layout(reading);
  };
  EXPECT_EQ(read({entry("p", 50, 5, "1"), entry("q", 60, 5, "1"), entry("p", 70, 10, "1"), entry("q", 80, 10, "1")}),
            "15000000 2 x 1");
  EXPECT_EQ(read({entry("p", 50, 9, "2"), entry("p", 50, 10, "2")}), "10000000 1 x 2");
}

}  // namespace
}  // namespace epochcast::tests
