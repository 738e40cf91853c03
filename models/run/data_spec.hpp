#pragma once

#include <vector>

#include "models/training/scenario.hpp"

namespace epochcast::models {

/// Where a job's samples live, and how they get there.
struct DataSpec {
  Staging staging = Staging::kNone;  ///< `local-tmp` is resolved to the SSD or RAM.
  bool timed = true;                 ///< Whether staging counts in the time to train.
  bool broadcast = false;            ///< One instance reads, and sends to the others.
  bool compressed = false;           ///< Records stay compressed, and are decoded at each step.
  Bytes sample;                      ///< As the device gets it.
  double compression_ratio = 1;      ///< Of a compressed record or archive.
  double samples_per_file = 1;
  double samples_per_node = 0;  ///< That a node stages or caches.
  double cached_share = 1;      ///< Of them, what a cache can hold.

  [[nodiscard]] Bytes stored_sample() const { return compressed ? sample / compression_ratio : sample; }
  [[nodiscard]] bool copied() const {
    return staging == Staging::kLocalSsd || staging == Staging::kRam || staging == Staging::kBurstBuffer;
  }
  [[nodiscard]] bool cached() const { return staging == Staging::kRamCache || staging == Staging::kGpuCache; }
};

/// Decides where the data lives. Data that does not fit is an InputError that says by how much. `device_memory_used` is
/// the memory of one device that training takes, and that a cache therefore cannot use.
///
/// Without a stated `staging` it is the usual place: the first of memory, the drive and the file system that has room.
DataSpec locate_data(const Scenario& scenario, Bytes device_memory_used, Notes& notes);

/// The other places that have room and with which the run may end sooner than with the `usual` one. None if the
/// scenario states its `staging`.
std::vector<DataSpec> rival_places(const Scenario& scenario, const DataSpec& usual);

}  // namespace epochcast::models
