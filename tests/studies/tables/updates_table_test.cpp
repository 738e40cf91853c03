// Update traces, staleness histograms and the table of synchronisation methods, from their files to their errors.

#include "studies/calibration/calibrate.hpp"
#include "studies/calibration/validate.hpp"
#include "studies/readers/reader.hpp"
#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

std::vector<Input> update_rows(const std::string& path) {
  Notes notes;
  return read_measurements(std::span(&path, 1), Input(), notes);
}

Json summary_of(std::string_view csv) { return update_rows(Scratch().write("trace.csv", csv)).at(0).json(); }

/// The errors, in percent, by field.
Json errors_after_fit(std::span<const Input> fitted, std::span<const Input> scored) {
  Notes notes;
  const Calibration calibration = calibrate(fitted, Calibration::shipped(), notes).calibration;
  const Json report = validate(scored, calibration, false, notes);
  Json errors;
  for (const Json& line : report["summary"]) {
    if (line["group"] == Json("")) errors[line["field"].get<std::string>()] = line;
  }
  return errors;
}

TEST(UpdateTrace, StalenessCountsTheUpdatesBetweenReadAndUse) {
  // The first two updates are warm-up. Worker b's last gradient misses a's two updates.
  const Json row = summary_of(
      "worker,read_s,ready_s,applied_s,samples\n"
      "a,0,1,1,4\nb,0,2,2,4\n"
      "a,1,3,3,4\na,3,4,4,4\nb,2,5,5,4\na,4,5,5,4\n");
  EXPECT_EQ(row["workers"], 2);
  EXPECT_EQ(row["updates"], 3);
  EXPECT_EQ(row["step_s"], 1);
  EXPECT_EQ(row["pass_s"], 1.75);
  EXPECT_EQ(row["staleness_pmf"], "0:0.5 1:0.25 2:0.25");
  EXPECT_EQ(row["minibatch_pmf"], "4:0.6667 8:0.3333");
}

TEST(UpdateTrace, NumberedUpdatesShowTheEmptyOnes) {
  const Json row = summary_of(
      "worker,read_s,ready_s,applied_s,samples,read_update,applied_update\n"
      "0,0,1,1.5,2,0,3\n0,1,2,2.5,2,2,5\n0,2,3,3.5,2,4,7\n");
  EXPECT_EQ(row["step_s"], 0.5);
  EXPECT_EQ(row["minibatch_pmf"], "0:0.5 2:0.5");
  EXPECT_EQ(row["staleness_pmf"], "2:1");
}

TEST(UpdateTrace, BadRowsNameTheirLineAndColumn) {
  const auto refused = [](const std::string& rows) {
    return refusal([&] { return summary_of("worker,read_s,ready_s,applied_s,samples\n" + rows); });
  };
  EXPECT_THAT(refused("0,0,1,2,4\n0,3,2,4,4\n"), HasSubstr("line 3: ready_s"));
  EXPECT_THAT(refused("0,0,2,1,4\n"), HasSubstr("line 2: applied_s"));
  EXPECT_THAT(refused("0,0,1,2,\n"), HasSubstr("line 2: samples"));
  EXPECT_THAT(refused("0,0,1,2,4\n"), HasSubstr("at least two updates"));
  EXPECT_THAT(refusal([] { return summary_of("run,workers,staleness,updates\nx,8,7,5\nx,9,8,5\n"); }),
              HasSubstr("line 3: workers"));
}

TEST(UpdatesTable, TwoSmallRunsOfTheRealTrainerPredictSixOthers) {
  const Json errors = errors_after_fit(update_rows("studies/recorded/trainer/small.csv"),
                                       update_rows("studies/recorded/trainer/others.csv"));
  EXPECT_EQ(errors["samples_per_s"]["rows"], 6);
  EXPECT_LT(errors["samples_per_s"]["max"], 3);
  EXPECT_LT(errors["minibatch_mean"]["max"], 5);
  EXPECT_LT(errors["staleness_mean"]["max"], 10);
  EXPECT_LT(errors["minibatch_overlap"]["max"], 10);
  EXPECT_LT(errors["staleness_overlap"]["max"], 10);
}

TEST(UpdatesTable, JitterFittedOnOneHistogramPredictsAnother) {
  SKIP_WITHOUT_DATA();
  const std::vector<Input> runs = update_rows(data_path("staleness-8-workers.csv"));
  ASSERT_EQ(runs.size(), 3);
  ASSERT_EQ(runs[0].at("id").text() + " " + runs[1].at("id").text(), "cifar100 mnist");
  EXPECT_LT(errors_after_fit({&runs[0], 1}, {&runs[1], 1})["staleness_overlap"]["max"], 15);
  // These three are fits, not predictions.
  for (const Input& run : runs) EXPECT_LT(errors_after_fit({&run, 1}, {&run, 1})["staleness_overlap"]["max"], 8);
}

TEST(SyncMethodsTable, EightGpusPredictSixteenAndThirtyTwo) {
  SKIP_WITHOUT_DATA();
  std::vector<Input> small;
  std::vector<Input> large;
  for (const Input& row : update_rows(data_path("networks/sync-methods-32gpu.csv"))) {
    if (row.at("model").text() == "ResNet-50") (row.at("gpus").count() <= 8 ? small : large).push_back(row);
  }
  const Json errors = errors_after_fit(small, large)["samples_per_s"];
  EXPECT_EQ(errors["rows"], 42);
  EXPECT_LE(errors["median"], 4);
  EXPECT_LE(errors["mean"], 6);
  EXPECT_LE(errors["max"], 25);
}

}  // namespace
}  // namespace epochcast::tests
