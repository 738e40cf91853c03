#include "platforms/storage_spec.hpp"

namespace epochcast::platforms {
namespace {

StorageTier parse_tier(const Input& input) {
  input.allow({"capacity", "read_bandwidth", "write_bandwidth", "client_bandwidth", "metadata_rate", "shared_by"});
  StorageTier tier;
  tier.capacity = input.quantity_or("capacity", tier.capacity);
  tier.read_bandwidth = input.quantity_or("read_bandwidth", kUnlimited);
  tier.write_bandwidth = input.quantity_or("write_bandwidth", tier.read_bandwidth);
  tier.client_bandwidth = input.quantity_or("client_bandwidth", kUnlimited);
  tier.metadata_rate = input.quantity_or("metadata_rate", tier.metadata_rate);
  tier.shared_by = input.count_or("shared_by", 1, 1, 4096);
  return tier;
}

}  // namespace

StorageSpec parse_storage(const Input& storage) {
  storage.allow({"shared", "burst_buffer", "local"});
  StorageSpec spec;
  if (const auto tier = storage.find("shared")) spec.shared = parse_tier(*tier);
  if (const auto tier = storage.find("burst_buffer")) spec.burst_buffer = parse_tier(*tier);
  if (const auto tier = storage.find("local")) spec.local = parse_tier(*tier);
  return spec;
}

}  // namespace epochcast::platforms
