#pragma once

#include <limits>
#include <optional>
#include <string>

#include "core/input/fields.hpp"
#include "platforms/namespace.hpp"

namespace epochcast::platforms {

/// A level of storage. A limit that is not stated is no limit.
struct StorageTier {
  Bytes capacity{std::numeric_limits<double>::infinity()};
  Bandwidth read_bandwidth = kUnlimited;  ///< Of the whole tier, or of one local drive.
  Bandwidth write_bandwidth = kUnlimited;
  Bandwidth client_bandwidth = kUnlimited;                           ///< Into one node.
  Frequency metadata_rate{std::numeric_limits<double>::infinity()};  ///< File opens a second, over the whole tier.
  Count shared_by = 1;                                               ///< Nodes on one local drive.
  bool via_network = false;   ///< Its traffic crosses the NICs and uplinks of the job.
  bool via_defaulted = true;  ///< The platform does not state `via`.
};

struct StorageSpec {
  StorageTier shared;                       ///< The parallel file system.
  std::optional<StorageTier> burst_buffer;  ///< Faster shared storage in front of it.
  std::optional<StorageTier> local;         ///< SSD in or beside a node.
};

const Section<StorageTier>& tier_fields();
const SectionInfo& storage_fields();

/// Appends the fields that decide routes, of every tier.
void append_routes(const StorageSpec& storage, std::string& key);

/// The `storage` of a platform, which may be left out.
///
/// A shared tier that states no `via` is reached over the network, unless its `client_bandwidth` exceeds that of a
/// node's NICs. Those are the NICs as they were where `client_bandwidth` was stated: a what-if that slows the links
/// does not thereby give the storage a network of its own.
StorageSpec parse_storage(const Input& platform, bool has_network);

}  // namespace epochcast::platforms
