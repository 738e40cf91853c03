// The figures of docs/accuracy.md, with a little room.

#include <map>
#include <set>

#include "studies/calibration/calibrate.hpp"
#include "studies/tables/cases.hpp"
#include "studies/tables/predict_table.hpp"
#include "tests/measurements.hpp"

namespace epochcast::tests {
namespace {

using testing::IsEmpty;

auto holds_nine_in_ten() { return testing::AllOf(testing::Ge(85), testing::Le(95)); }

TEST(HeldOut, EachRunOfMlperfHpc) {
  SKIP_WITHOUT_DATA();
  Notes notes;
  const Json result = validate(public_rows("mlperf-hpc/recorded.csv"), Calibration::shipped(), true, notes);
  EXPECT_THAT(misses(result, {"train_epoch_s:median=9", "train_epoch_s:mean=14", "train_epoch_s/shared:median=10",
                              "train_epoch_s/shared:mean=13", "time_to_train_s:median=14",
                              "time_to_train_given_epoch_s:median=10", "staging_s:median=25",
                              "instance_spread:mean=10.5", "epochs_cv:median=35"}),
              IsEmpty());
  EXPECT_EQ(summary_of(result, "train_epoch_s")["rows"], 54);
  EXPECT_THAT(summary_of(result, "train_epoch_s")["inside_interval"].get<double>(), holds_nine_in_ten());
}

TEST(HeldOut, EachMachineOfMlperfHpc) {
  SKIP_WITHOUT_DATA();
  Notes notes;
  const Json result = validate_leaving_out(Input("platform", ""), public_rows("mlperf-hpc/recorded.csv"),
                                           Calibration::shipped(), notes);
  EXPECT_THAT(misses(result, {"train_epoch_s:median=18", "train_epoch_s:mean=20.5", "time_to_train_s:median=20",
                              "staging_s:median=33"}),
              IsEmpty());
  EXPECT_EQ(summary_of(result, "train_epoch_s")["rows"], 54);
  EXPECT_THAT(summary_of(result, "train_epoch_s")["inside_interval"].get<double>(), holds_nine_in_ten());
}

TEST(HeldOut, EachConfigurationOfMlperfTraining) {
  SKIP_WITHOUT_DATA();
  Notes notes;
  std::vector<Input> rows = public_rows("mlperf-training/recorded.csv");
  keep_domain(Input("runs", ""), rows);
  const Json line = summary_of(validate(rows, Calibration::shipped(), true, notes), "step_s");
  EXPECT_EQ(line["rows"], 247);
  EXPECT_LE(line["median"], 3.5);
  EXPECT_THAT(line["inside_interval"].get<double>(), holds_nine_in_ten());
}

/// Fits every domain from its priors, to the rows of all other architectures. Then it scores MLPerf Training's CNNs on
/// `devices`.
Json forecast(const std::set<std::string>& later_architectures, const std::set<std::string>& devices) {
  std::vector<Input> earlier;
  std::vector<Input> scored;
  for (const char* table : {"layers/conv.csv", "layers/gemm.csv", "layers/neusight-conv.csv",
                            "layers/neusight-linear.csv", "networks/throughput.csv", "collectives/recorded.csv",
                            "collectives/cloud.csv", "mlperf-training/recorded.csv", "mlperf-hpc/recorded.csv"}) {
    for (Input& row : public_rows(table)) {
      if (kind_of(row).domain == "transformers") continue;
      std::map<std::string, std::string> traits;
      try {
        traits = kind_of(row).parse(row).traits;
      } catch (const NotModelled&) {
        continue;
      }
      if (!later_architectures.contains(traits.at("architecture"))) {
        earlier.push_back(std::move(row));
      } else if (row.has("workload") && devices.contains(traits.at("device"))) {
        scored.push_back(std::move(row));
      }
    }
  }
  Notes notes;
  const Json result = validate(scored, calibrate(earlier, Calibration(), notes).calibration, false, notes);
  return summary_of(result, "step_s");
}

TEST(HeldOut, HopperFromEarlierGenerations) {
  SKIP_WITHOUT_DATA();
  const Json line = forecast({"hopper", "ada", "blackwell", "blackwell-rtx", "cdna3", "cdna4"}, {"h100-sxm5"});
  EXPECT_EQ(line["rows"], 56);
  EXPECT_LE(line["median"], 15) << line;
  EXPECT_GE(line["inside_interval"], 85) << line;
}

TEST(HeldOut, BlackwellFromEarlierGenerations) {
  SKIP_WITHOUT_DATA();
  const Json line = forecast({"blackwell", "blackwell-rtx"}, {"b200", "gb200"});
  EXPECT_EQ(line["rows"], 12);
  EXPECT_LE(line["median"], 15) << line;
  EXPECT_GE(line["inside_interval"], 85) << line;
}

TEST(HeldOut, EveryWithheldConfigurationOfAConvolutionalNetworkIsAnswered) {
  SKIP_WITHOUT_DATA();
  std::vector<Input> rows = public_rows("mlperf-training/unseen.csv");
  std::erase_if(rows, [](const Input& row) { return row.at("workload").text().ends_with(".json"); });
  EXPECT_EQ(rows.size(), 54);
  std::ranges::move(public_rows("mlperf-hpc/unseen.csv"), std::back_inserter(rows));
  const Json results = predict_table(rows, Calibration::shipped());
  ASSERT_EQ(results.size(), 54 + 24);
  for (const Json& row : results) {
    ASSERT_FALSE(row.contains("error")) << row["error"];
    EXPECT_LT(row["intervals"]["step_s"][0], row["step_s"]);
    EXPECT_LT(row["intervals"]["train_epoch_s"][0], row["train_epoch_s"]);
  }
}

}  // namespace
}  // namespace epochcast::tests
