#include "tests/studies/readers/reading.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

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

TEST(FioLog, SumsTheJobsOfAGroup) {
  // The second group ran with group_reporting, which fio 3.33 does not list among its options.
  const Reading reading = read_text("note: queue depth will be capped at 1\n" + sample_log("fio.json"));
  EXPECT_EQ(reading.column("bandwidth_bytes_per_s"), "24576000 8192000 524288000");
  EXPECT_EQ(reading.column("transfer_bytes"), "4096 4096 1048576");
  EXPECT_EQ(reading.column("traffic_share"), "0.75 0.25 1");
  EXPECT_EQ(reading.column("processes_per_node") + " " + reading.column("queue_depth"), "2 2 2 16 16 1");
  EXPECT_THAT(refusal([] { return read_text("Run status group 0 (all jobs):\n"); }), HasSubstr("--output-format=json"));
}

}  // namespace
}  // namespace epochcast::tests
