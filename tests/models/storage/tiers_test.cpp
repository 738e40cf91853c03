#include "models/storage/tiers.hpp"

#include "core/engine/timeline.hpp"
#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

Timeline load_tier(Tier tier, Access access, const StorageLoad& load) {
  Platform platform{.calibrated_as = "test"};
  platform.storage = parse_storage(json_input(R"({"storage": {
      "shared": {"read_bandwidth": "700 GB/s", "write_bandwidth": "70 GB/s", "client_bandwidth": "10 GB/s",
                 "metadata_rate": "1000 /s"},
      "local": {"read_bandwidth": "4 GB/s", "shared_by": 16}}})"),
                                   false);
  return simulate(storage_plan(effective_limits(platform, tier, access, Calibration()), load));
}

TEST(StorageTiers, FewNodesAreBoundByTheirClientsAndManyByTheFileSystem) {
  const Timeline few = load_tier(Tier::kShared, Access::kRead, {16, 8, Bytes(5.1e12 / 16)});
  EXPECT_NEAR(few.makespan.value(), 31.875, 1e-6);
  EXPECT_EQ(few.bottleneck(), "file system client");
  const Timeline many = load_tier(Tier::kShared, Access::kRead, {256, 8, Bytes(5.1e12 / 256)});
  EXPECT_NEAR(many.makespan.value(), 5100.0 / 700, 1e-6);
  EXPECT_EQ(many.bottleneck(), "file system");
  EXPECT_NEAR(load_tier(Tier::kShared, Access::kWrite, {256, 8, Bytes(5.1e12 / 256)}).makespan.value(), 5100.0 / 70,
              1e-6);
}

TEST(StorageTiers, ALocalDriveIsSharedOnlyByItsOwnNodes) {
  EXPECT_NEAR(load_tier(Tier::kLocal, Access::kRead, {4, 1, Bytes(1e9)}).makespan.value(), 1, 1e-6);
  EXPECT_NEAR(load_tier(Tier::kLocal, Access::kRead, {4096, 1, Bytes(1e9)}).makespan.value(), 4, 1e-6);
}

TEST(StorageTiers, SmallFilesAreBoundByMetadata) {
  const Timeline timeline = load_tier(Tier::kShared, Access::kRead, {10, 1, Bytes(1e9), 5000});
  EXPECT_NEAR(timeline.makespan.value(), 50, 1e-6);
  EXPECT_EQ(timeline.bottleneck(), "file system metadata");
}

TEST(StorageTiers, WhatNobodyStatedIsNoLimit) {
  EXPECT_EQ(load_tier(Tier::kBurstBuffer, Access::kRead, {10, 1, Bytes(1e12), 100}).makespan.value(), 0);
}

}  // namespace
}  // namespace epochcast::tests
