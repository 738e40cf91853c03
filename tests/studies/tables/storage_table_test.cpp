#include <fmt/format.h>

#include "core/input/table.hpp"
#include "models/storage/tiers.hpp"
#include "studies/calibration/calibrate.hpp"
#include "studies/calibration/validate.hpp"
#include "studies/readers/reader.hpp"
#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

/// The worst error, in percent, on `scored` of a fit to `fitted` from priors alone.
double worst_storage_error(std::span<const Input> fitted, std::span<const Input> scored) {
  Notes notes;
  const Json summary = validate(scored, calibrate(fitted, Calibration(), notes).calibration, false, notes)["summary"];
  return summary.at(0).at("max").get<double>();
}

std::vector<Input> storage_rows(std::string_view platform, std::initializer_list<int> nodes, double process,
                                double client, double aggregate) {
  std::string table = "platform,access,nodes,processes_per_node,bandwidth_bytes_per_s\n";
  for (const int n : nodes) {
    for (const int each : {1, 2, 32}) {
      table +=
          fmt::format("{},read,{},{},{}\n", platform, n, each, std::min({n * each * process, n * client, aggregate}));
    }
  }
  return parse_csv(table, "t.csv");
}

TEST(StorageTable, AFitFindsAllThreeLimitsOfAMachineThatHasNoPlatformFile) {
  for (const double scale : {0.1, 1.0, 5.0}) {
    const auto rows = [&](std::initializer_list<int> nodes) {
      return storage_rows("mine", nodes, 4e8 * scale, 3e9 * scale, 4e10 * scale);
    };
    EXPECT_LT(worst_storage_error(rows({1, 4, 16, 32}), rows({2, 8, 1000})), 5) << scale;
  }
}

TEST(StorageTable, AFitCorrectsADataSheet) {
  const auto rows = [](std::initializer_list<int> nodes) { return storage_rows("selene", nodes, 1.5e9, 3e10, 1.2e12); };
  EXPECT_LT(worst_storage_error(rows({1, 8, 64, 128}), rows({2, 16, 512})), 5);
}

TEST(StorageTable, RunsGetTheMeasuredLimitsAndOtherwiseTheDataSheet) {
  Notes notes;
  const Calibration fitted =
      calibrate(storage_rows("selene", {1, 2, 4}, 1.5e9, 3e10, 1e15), Calibration(), notes).calibration;
  const TierLimits limits =
      effective_limits(load_platform(json_input(R"("selene")")), Tier::kShared, Access::kRead, fitted);
  EXPECT_NEAR(limits.client.value(), 3e10, 1e9);
  EXPECT_NEAR(limits.process.value(), 1.5e9, 5e7);
  EXPECT_EQ(limits.aggregate.value(), 2e12);
}

TEST(StorageTable, SmallRequestsAndOpensLeaveTheBandwidthAlone) {
  const std::string header = "platform,tier,access,nodes,transfer_bytes,bandwidth_bytes_per_s,files_per_s\n";
  const auto fitted = parse_csv(header + "selene,local,read,1,4096,8e8,\nselene,shared,open,64,,,3e5\n", "t.csv");
  const auto scored =
      parse_csv(header + "selene,local,read,1,8192,16e8,\nselene,local,read,1,16777216,25e9,\n", "t.csv");
  EXPECT_LT(worst_storage_error(fitted, scored), 5);
  EXPECT_LT(worst_storage_error(fitted, std::span(fitted).last(1)), 5);
}

TEST(StorageTable, MdtestSetsTheRateOfOpensThatRunsGet) {
  Notes notes;
  const std::vector<Input> rows =
      read_measurements(std::vector<std::string>{"tests/studies/readers/samples/mdtest.txt"},
                        json_input(R"({"platform": "horeka"})"), notes);
  const Calibration fitted = calibrate(rows, Calibration(), notes).calibration;
  const TierLimits limits =
      effective_limits(load_platform(json_input(R"("horeka")")), Tier::kShared, Access::kRead, fitted);
  EXPECT_NEAR(limits.metadata.value(), 36'000, 1000);
}

TEST(StorageTable, FugakusNodeLocalAreaScalesWithItsDrives) {
  SKIP_WITHOUT_DATA();
  std::vector<Input> rows;
  for (const Input& figure : parse_csv(read_file(data_path("storage/fugaku-llio.csv"), kLargestLogBytes), "")) {
    if (figure.at("area").text() != "node_tmp") continue;
    const Count nodes = figure.at("nodes").count();
    for (const std::string access : {"read", "write"}) {
      const double bandwidth = figure.at(access + "_mbps_per_sio").number() * 1e6 * static_cast<double>(nodes) / 16;
      rows.emplace_back(Json{{"platform", "fugaku"},
                             {"tier", "local"},
                             {"access", access},
                             {"nodes", nodes},
                             {"bandwidth_bytes_per_s", bandwidth}},
                        "llio");
    }
  }
  EXPECT_LT(worst_storage_error(std::span(rows).first(4), std::span(rows).subspan(4)), 10);
}

TEST(StorageTable, TheLustreTestbedUpTo8NodesGivesItsWritesAt16) {
  SKIP_WITHOUT_DATA();
  Notes notes;
  std::vector<Input> small;
  std::vector<Input> large_writes;
  for (const Input& row : read_measurements(std::vector{data_path("storage/lustre-testbed")}, Input(), notes)) {
    if (row.at("nodes").count() <= 8) small.push_back(row);
    if (row.at("nodes").count() == 16 && row.at("access").text() == "write") large_writes.push_back(row);
  }
  ASSERT_EQ(large_writes.size(), 2);
  EXPECT_LT(worst_storage_error(small, large_writes), 20);
}

}  // namespace
}  // namespace epochcast::tests
