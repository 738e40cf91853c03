#include "platforms/storage_spec.hpp"

namespace epochcast::platforms {
namespace {

StorageTier parse_tier(const Input& input) {
  StorageTier tier = tier_fields().parse(input);
  if (!input.has("write_bandwidth")) tier.write_bandwidth = tier.read_bandwidth;
  tier.via_defaulted = !input.has("via");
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

const Section<StorageTier>& tier_fields() {
  using F = Field<StorageTier>;
  static const Section<StorageTier> fields(
      "tier",
      {
          F::stored<&StorageTier::capacity>("capacity", QuantityType<Bytes>(),
                                            "Of the whole tier, or of one local drive."),
          F::stored<&StorageTier::read_bandwidth>("read_bandwidth", QuantityType<Bandwidth>(),
                                                  "Of the whole tier, or of one local drive."),
          F::stored<&StorageTier::write_bandwidth>("write_bandwidth", QuantityType<Bandwidth>(),
                                                   "Of the whole tier, or of one local drive."),
          F::stored<&StorageTier::client_bandwidth>("client_bandwidth", QuantityType<Bandwidth>(), "Into one node."),
          F::stored<&StorageTier::metadata_rate>("metadata_rate", QuantityType<Frequency>(),
                                                 "File opens, over the whole tier."),
          F::routing<&StorageTier::shared_by>("shared_by", CountType(1, 4096), "Nodes on one local drive."),
          F::routing<&StorageTier::via_network>("via", ChoiceType{"own-link", "network"},
                                                "Whether its traffic crosses the job's NICs and uplinks."),
      });
  return fields;
}

const SectionInfo& storage_fields() {
  static const SectionInfo fields("storage",
                                  {{"shared", section_type("tier"), "The parallel file system."},
                                   {"burst_buffer", section_type("tier"), "Faster shared storage in front of it."},
                                   {"local", section_type("tier"), "The drives in or beside a node."}});
  return fields;
}

void append_routes(const StorageSpec& storage, std::string& key) {
  tier_fields().append_routes(storage.shared, key);
  for (const std::optional<StorageTier>* tier : {&storage.burst_buffer, &storage.local}) {
    key += '/';
    if (*tier) tier_fields().append_routes(**tier, key);
  }
}

StorageSpec parse_storage(const Input& platform, bool has_network) {
  StorageSpec spec;
  spec.shared.via_network = has_network;
  const std::optional<Input> storage = platform.find("storage");
  if (!storage) return spec;
  storage_fields().allow(*storage);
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
