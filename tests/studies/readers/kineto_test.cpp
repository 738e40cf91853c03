#include <boost/algorithm/string/replace.hpp>

#include "tests/studies/readers/reading.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

double column_sum(const Reading& reading, const char* key) {
  double sum = 0;
  for (const Json& row : reading.rows) sum += row.value(key, 0.0);
  return sum;
}

std::vector<Json> forward_convolutions(const Reading& reading) {
  std::vector<Json> rows;
  std::copy_if(reading.rows.begin(), reading.rows.end(), std::back_inserter(rows),
               [](const Json& row) { return row["op"] == "conv" && row["pass"] == "forward"; });
  return rows;
}

TEST(KinetoTrace, OneStepByHand) {
  const Reading reading = read_text(sample_log("kineto.json"));
  EXPECT_EQ(reading.column("op"), "conv conv timed timed dense dense timed");
  EXPECT_EQ(reading.column("pass"), "forward backward-filter forward backward forward backward update");
  EXPECT_EQ(reading.column("time_us"), "100 130 20 30 30 60 80");
  // Of the step's 1000 us, 50 wait for input and 300 for the all-reduce.
  EXPECT_EQ(reading.column("elapsed_us"), "130 130 20 30 150 90 100");
  EXPECT_EQ(reading.column("gradient_bytes"), "- 1728 - - - 163840 -");
  EXPECT_EQ(reading.column("bucket_bytes"), "- 165568 - - - - -");
  EXPECT_EQ(reading.column("stride_h") + " " + reading.column("pad_w"), "2 2 - - - - - 1 1 - - - - -");
  EXPECT_THAT(reading.warnings, HasSubstr("Tesla T4"));
}

TEST(KinetoTrace, RefusalsNameTheCause) {
  const std::string trace = sample_log("kineto.json");
  EXPECT_THAT(refusal([&] { return read_text(trace.substr(0, 900)); }), HasSubstr("job.log: not valid JSON"));
  EXPECT_THAT(refusal([] { return read_text(R"({"traceEvents": []})"); }), HasSubstr("has no run in it"));
  EXPECT_THAT(refusal([] { return read_text(R"({"traceEvents": )" + std::string(100, '[')); }), HasSubstr("limits"));
  EXPECT_THAT(refusal([&] { return read_text(boost::replace_first_copy(trace, R"("device": 0)", R"("device": 1)")); }),
              HasSubstr("several GPUs"));
}

TEST(KinetoTrace, ThePublicDdpTraceIsResNet50) {
  SKIP_WITHOUT_DATA();
  const Reading reading = read_path(data_path("networks/kineto-ddp-a100-2gpu-rank0.json.gz"));
  EXPECT_EQ(forward_convolutions(reading).size(), 53);
  EXPECT_EQ(column_sum(reading, "gradient_bytes"), 4 * 25'557'032.0);
  EXPECT_NEAR(column_sum(reading, "elapsed_us"), 222'442, 0.05 * 222'442);
}

TEST(KinetoTrace, ThePublicTraceOf2021HasResNet50sShapes) {
  SKIP_WITHOUT_DATA();
  const Reading reading = read_path(data_path("networks/kineto-resnet50-v100-1gpu.json.gz"));
  const std::vector<Json> convolutions = forward_convolutions(reading);
  ASSERT_EQ(convolutions.size(), 53);
  EXPECT_EQ(
      std::count_if(convolutions.begin(), convolutions.end(), [](const Json& row) { return row["stride_h"] == 2; }), 7);
  EXPECT_EQ(column_sum(reading, "gradient_bytes"), 4 * 25'557'032.0);
}

}  // namespace
}  // namespace epochcast::tests
