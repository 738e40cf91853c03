#pragma once

#include <array>
#include <string_view>

#include "models/training/scenario.hpp"

namespace epochcast::models {

enum class Staging { kNone, kLocalSsd, kRam, kLocalTmp, kRamCache, kGpuCache, kBurstBuffer };
inline constexpr std::array<std::string_view, 7> kStagingNames{"none",      "local-ssd", "ram",         "local-tmp",
                                                               "ram-cache", "gpu-cache", "burst-buffer"};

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

/// Reads the scenario's storage keys and the workload's `data`. Data that does not fit is an InputError that says by
/// how much. `device_memory_used` is what training leaves no cache.
DataSpec parse_data(const Scenario& scenario, Bytes device_memory_used, Notes& notes);

/// The scenario's `rules`: "v0.7" to "v3.0".
std::string rules_of(const Input& scenario);

}  // namespace epochcast::models
