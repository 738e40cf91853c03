#include "models/storage/tiers.hpp"

#include "models/lowering/lowering.hpp"
#include "tests/machines.hpp"

namespace epochcast::tests {
namespace {

struct Load {
  Count nodes, streams;
  Bytes bytes_per_node;
  double files_per_node = 0;
};

Timeline load_tier(Tier tier, Access access, const Load& load) {
  const Platform platform = flat_machine(R"({"storage": {
      "shared": {"read_bandwidth": "700 GB/s", "write_bandwidth": "70 GB/s", "client_bandwidth": "10 GB/s",
                 "metadata_rate": "1000 /s"},
      "local": {"read_bandwidth": "4 GB/s", "shared_by": 16}}})");
  const Calibration priors;
  Notes notes;
  JobMachine machine(platform, {{.nodes = load.nodes, .ranks = load.nodes}}, priors, notes);
  const work::FileAccess files{
      tier,        access, effective_limits(platform, tier, access, priors), load.bytes_per_node, load.files_per_node,
      load.streams};
  return simulate(lower({.site = Site::kHost, .work = files}, machine).plan);
}

TEST(StorageTiers, FewNodesAreBoundByTheirClientsAndManyByTheFileSystem) {
  const Timeline few = load_tier(Tier::kShared, Access::kRead, {16, 8, Bytes(5.1e12 / 16)});
  EXPECT_NEAR(few.length.value(), 31.875, 1e-6);
  EXPECT_EQ(limit_name(few), "shared file system client");
  const Timeline many = load_tier(Tier::kShared, Access::kRead, {256, 8, Bytes(5.1e12 / 256)});
  EXPECT_NEAR(many.length.value(), 5100.0 / 700, 1e-6);
  EXPECT_EQ(limit_name(many), "shared file system");
  EXPECT_NEAR(load_tier(Tier::kShared, Access::kWrite, {256, 8, Bytes(5.1e12 / 256)}).length.value(), 5100.0 / 70,
              1e-6);
}

TEST(StorageTiers, ALocalDriveIsSharedOnlyByItsOwnNodes) {
  EXPECT_NEAR(load_tier(Tier::kLocal, Access::kRead, {4, 1, Bytes(1e9)}).length.value(), 1, 1e-6);
  EXPECT_NEAR(load_tier(Tier::kLocal, Access::kRead, {4096, 1, Bytes(1e9)}).length.value(), 4, 1e-6);
}

TEST(StorageTiers, SmallFilesAreBoundByMetadata) {
  const Timeline timeline = load_tier(Tier::kShared, Access::kRead, {10, 1, Bytes(1e9), 5000});
  EXPECT_NEAR(timeline.length.value(), 50, 1e-6);
  EXPECT_EQ(limit_name(timeline), "shared file system metadata");
}

TEST(StorageTiers, WhatNobodyStatedIsNoLimit) {
  EXPECT_EQ(load_tier(Tier::kBurstBuffer, Access::kRead, {10, 1, Bytes(1e12), 100}).length.value(), 0);
}

}  // namespace
}  // namespace epochcast::tests
