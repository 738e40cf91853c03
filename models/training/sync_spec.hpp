#pragma once

#include <array>
#include <string>
#include <string_view>

#include "core/input/input.hpp"
#include "core/notes.hpp"
#include "models/async/server_policy.hpp"
#include "models/async/tally.hpp"

namespace epochcast::models {

enum class SyncMethod { kAllreduce, kHorovod, kPushPull, kScB, kScOb, kScObr, kAsyncAllreduce, kParameterServer };
inline constexpr std::array<std::string_view, 8> kSyncMethodNames{
    "allreduce", "horovod", "push-pull", "sc-b", "sc-ob", "sc-obr", "async-allreduce", "parameter-server"};

/// How replicas combine their gradients: a scenario's `sync`. docs/synchronous.md and docs/async.md have the keys.
struct SyncSpec {
  Input input;
  SyncMethod method = SyncMethod::kAllreduce;
  std::string algorithm = "default";  ///< Of the all-reduce, or of S-Caffe's reduce.
  double gradient_scale = 1;          ///< The bytes sent for each byte of an fp32 gradient.

  Bytes bucket;        ///< A bucket closes once it holds this much. Horovod's fusion buffer holds no more.
  Bytes first_bucket;  ///< The same for the first one to fill.
  bool overlap = true;
  Seconds cycle;      ///< Horovod's.
  bool cache = true;  ///< Horovod's response cache.
  Bytes partition;    ///< The most that push-pull sends in one piece.
  std::string bcast_algorithm = "default";

  Count servers = 0;  ///< Zero: the method's usual number.
  ServerPolicy policy;
  Settling settling;

  [[nodiscard]] bool asynchronous() const { return method >= SyncMethod::kAsyncAllreduce; }
  /// S-Caffe's: the weights go out from one rank, and the gradients come back to it.
  [[nodiscard]] bool rooted() const { return method >= SyncMethod::kScB && method <= SyncMethod::kScObr; }
  /// The further nodes that serve a job on `worker_nodes`.
  [[nodiscard]] Count server_nodes(Count worker_nodes) const;
};

/// A key that belongs to another method gets a warning, so that one file can be swept over methods.
SyncSpec parse_sync(const Input& sync, Notes& notes);

}  // namespace epochcast::models
