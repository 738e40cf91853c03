#include "platforms/storage_spec.hpp"

namespace epochcast::platforms {
namespace {

StorageTier parse_tier(const Input& input) {
  input.allow(
      {"capacity", "read_bandwidth", "write_bandwidth", "client_bandwidth", "metadata_rate", "shared_by", "via"});
  StorageTier tier;
  tier.capacity = input.quantity_or("capacity", tier.capacity);
  tier.read_bandwidth = input.quantity_or("read_bandwidth", kUnlimited);
  tier.write_bandwidth = input.quantity_or("write_bandwidth", tier.read_bandwidth);
  tier.client_bandwidth = input.quantity_or("client_bandwidth", kUnlimited);
  tier.metadata_rate = input.quantity_or("metadata_rate", tier.metadata_rate);
  tier.shared_by = input.count_or("shared_by", 1, 1, 4096);
  if (const auto via = input.find("via")) {
    tier.via_network = via->choice({"network", "own-link"}) == 0;
    tier.via_defaulted = false;
  }
  return tier;
}

/// Whether a `client_bandwidth` exceeds the NICs that the platform had where it was stated, or else those that it first
/// had after that.
bool exceeds_nics(const Input& client, const Input& platform) {
  constexpr double kRounding = 1 + 1e-9;
  for (std::size_t layer = client.stating_layer(); layer < platform.layer_count(); ++layer) {
    const std::optional<Input> link = platform.as_of("network.link_bandwidth", layer);
    if (!link) continue;
    const std::optional<Input> nics = platform.as_of("node.nics", layer);
    try {
      return client.quantity<Bandwidth>() > link->quantity<Bandwidth>() * (nics ? nics->count() : 1) * kRounding;
    } catch (const InputError&) {
      continue;  // A placeholder, which a later layer replaces.
    }
  }
  return false;
}

}  // namespace

StorageSpec parse_storage(const Input& platform, bool has_network) {
  StorageSpec spec;
  spec.shared.via_network = has_network;
  const std::optional<Input> storage = platform.find("storage");
  if (!storage) return spec;
  storage->allow({"shared", "burst_buffer", "local"});
  const auto routed_tier = [&](const Input& input, bool local) {
    StorageTier tier = parse_tier(input);
    if (tier.via_defaulted) {
      const std::optional<Input> client = input.find("client_bandwidth");
      tier.via_network = has_network && !local && !(client && exceeds_nics(*client, platform));
    } else if (tier.via_network && !has_network) {
      input.fail("via", R"(is "network", but the platform has no `network`; state one, or use "own-link")");
    }
    return tier;
  };
  if (const auto tier = storage->find("shared")) spec.shared = routed_tier(*tier, false);
  if (const auto tier = storage->find("burst_buffer")) spec.burst_buffer = routed_tier(*tier, false);
  if (const auto tier = storage->find("local")) spec.local = routed_tier(*tier, true);
  return spec;
}

}  // namespace epochcast::platforms
