#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "core/count.hpp"
#include "core/quantity.hpp"
#include "models/namespace.hpp"

namespace epochcast::models {

enum class Staging { kNone, kLocalSsd, kRam, kLocalTmp, kRamCache, kGpuCache, kBurstBuffer };
inline constexpr std::array<std::string_view, 7> kStagingNames{"none",      "local-ssd", "ram",         "local-tmp",
                                                               "ram-cache", "gpu-cache", "burst-buffer"};

enum class Compression { kNone, kGzip };
inline constexpr std::array<std::string_view, 2> kCompressionNames{"none", "gzip"};

/// How a data set lies on disk: a workload's `data`.
struct RecordFormat {
  std::optional<double> compression_ratio;  ///< Of a compressed record or archive.
  double samples_per_file = 1;
  Bytes label_size;         ///< Of one sample.
  bool replicated = false;  ///< Every node needs the whole data set.
};

/// What a scenario and its workload say about the data.
struct DataSettings {
  std::optional<Staging> staging;     ///< Empty: the place with which the run ends soonest.
  std::optional<bool> staging_timed;  ///< Whether staging counts in the time to train. Empty: as the rules say.
  Compression compression = Compression::kNone;
  double copies = 1;               ///< Of the data set, over the nodes of an instance.
  bool broadcast_staging = false;  ///< One instance reads, and sends to the others.
  Count prefetch = 2;              ///< Batches that the loader may hold ready.
  RecordFormat records;
};

}  // namespace epochcast::models
