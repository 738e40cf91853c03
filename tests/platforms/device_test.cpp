#include "platforms/device.hpp"

#include <nlohmann/json.hpp>

#include "core/input/catalog.hpp"
#include "core/input/table.hpp"
#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

using testing::HasSubstr;

Device device_from(std::string_view json) { return load_device(json_input(json)); }

TEST(Device, TheCatalogHasEveryPublishedDataSheet) {
  SKIP_WITHOUT_DATA();
  const std::vector<Input> rows = parse_csv(read_file(data_path("devices.csv"), 1 << 20), "devices.csv");
  ASSERT_GT(rows.size(), 40U);
  for (const Input& row : rows) {
    const Device device = load_device(row.at("device"));
    EXPECT_NEAR(device.peak(Precision::kFp32).value() / 1e12, row.at("fp32_tflops").number(), 1e-9) << device.name;
    EXPECT_NEAR(device.memory_bandwidth.value() / 1e9, row.at("mem_bandwidth_gb_s").number(), 1e-9) << device.name;
    EXPECT_EQ(device.units, row.at("units").count()) << device.name;
  }
}

TEST(Device, EveryEntryIsItsOwnCalibrationAndNamesItsSources) {
  for (const std::string_view name : catalog_names("device")) {
    const Device device = load_device(Input(name, "test"));
    EXPECT_EQ(device.calibrated_as, name);
    EXPECT_FALSE(device.borrowed);
    EXPECT_THAT(std::string(*catalog_text("device", name)), HasSubstr("\"sources\""));
  }
}

TEST(Device, APrecisionThatItLacksRunsInFp32) {
  const Device v100 = device_from(R"("v100-sxm2")");
  EXPECT_EQ(v100.peak(Precision::kTf32), FlopRate(15.7e12));
  EXPECT_EQ(v100.peak(Precision::kFp16Storage), FlopRate(15.7e12));
  EXPECT_EQ(v100.peak(parse_precision(json_input(R"("fp16")"))), FlopRate(125e12));
}

TEST(Device, ExtendingChangesOnlyWhatIsStated) {
  const Device device = device_from(R"({"extends": "v100-sxm2", "name": "mine", "peak": {"fp32": "30 TFLOP/s"}})");
  EXPECT_EQ(device.calibrated_as, "v100-sxm2");
  EXPECT_FALSE(device.borrowed);
  EXPECT_EQ(device.peak(Precision::kFp32), FlopRate(30e12));
  EXPECT_EQ(device.peak(Precision::kMixedFp16), FlopRate(125e12));
}

TEST(Device, OneThatIsLikeAnotherKeepsItsRatios) {
  const Device device =
      device_from(R"({"like": "a100-sxm4-40gb", "peak": {"fp32": "39 TFLOP/s", "mixed-fp16": "936 TFLOP/s"}})");
  EXPECT_TRUE(device.borrowed);
  EXPECT_EQ(device.calibrated_as, "a100-sxm4-40gb");
  EXPECT_NEAR(device.peak(Precision::kTf32).value(), 3 * 156e12, 1e3);
  EXPECT_NEAR(device.peak(Precision::kFp64).value(), 2 * 9.7e12, 1e3);
  EXPECT_EQ(device.memory_bandwidth, Bandwidth(1555e9));
}

TEST(Device, ADataSheetIsEnough) {
  const Device device = device_from(R"({"kind": "fpga", "peak": {"fp32": "9 TFLOP/s", "bf16": "70 TFLOP/s"},
                                        "memory": "32 GB", "memory_bandwidth": "77 GB/s"})");
  EXPECT_EQ(device.kind, "fpga");
  EXPECT_TRUE(device.matrix_units);
}

TEST(Device, RefusalsNameTheField) {
  for (const auto& [json, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {R"("v100")", "did you mean"},
           {R"({"memory": "1 GB", "memory_bandwidth": "1 GB/s"})", "peak: is missing"},
           {R"({"peak": {"bf16": "1 TFLOP/s"}, "memory": "1 GB", "memory_bandwidth": "1 GB/s"})", "peak.fp32"},
           {R"({"like": "t4", "peak": {"fp23": "1 TFLOP/s"}})", "peak.fp23"},
           {R"({"like": "t4", "memory": 16})", "unit"}}) {
    const std::string_view text = json;
    EXPECT_THAT(refusal([&] { return device_from(text); }), HasSubstr(message));
  }
}

TEST(Device, AFileThatIsLikeItselfIsRefused) {
  const Scratch scratch;
  const Input path(scratch.write("a.json", R"({"schema": 1, "like": "a.json"})"), "test");
  EXPECT_THAT(refusal([&] { return load_device(path); }), HasSubstr("circle"));
}

}  // namespace
}  // namespace epochcast::tests
