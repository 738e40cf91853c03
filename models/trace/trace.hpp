#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/input/source.hpp"
#include "models/namespace.hpp"
#include "platforms/device.hpp"

namespace epochcast::models {

/// In the classes of a trace, and in the sets of its ranks that are simulated apart.
inline constexpr Count kMostTraceNodes = 300'000;
/// Over all process groups of a trace.
inline constexpr Count kMostGroupMembers = 16'000'000;

/// Ranks in rising order.
using Ranks = std::vector<Count>;

/// One thing that a rank does.
struct TraceNode {
  /// Those from kAllreduce on are collectives.
  enum class Kind : std::uint8_t {
    kCompute,
    kHost,
    kCopy,
    kWait,
    kSend,
    kReceive,
    kAllreduce,
    kReduce,
    kBcast,
    kAllgather,
    kReduceScatter,
    kAlltoall,
    kGather,
    kScatter,
    kBarrier
  };
  static constexpr std::array<std::string_view, 15> kKindNames{
      "compute", "host",      "copy",           "wait",     "send",   "receive", "allreduce", "reduce",
      "bcast",   "allgather", "reduce-scatter", "alltoall", "gather", "scatter", "barrier"};

  std::string id;  ///< In the file of one rank. It is only for messages.
  std::string name;
  Kind kind = Kind::kWait;
  Seconds time;  ///< As recorded.
  Flops flops;
  Bytes size;  ///< A kernel's memory traffic, a copy, a message, or a collective's whole buffer.
  /// Of a collective: its family in Trace::families.
  std::size_t family = 0;
  /// Of a message: the other end is the rank so many further on, round the end of the job.
  Count peer = 0;
  Count tag = 0;
  std::optional<Count> stream;       ///< The nodes of one stream run in order.
  std::vector<std::uint32_t> after;  ///< Earlier nodes of its class.

  [[nodiscard]] bool is_message() const { return kind == Kind::kSend || kind == Kind::kReceive; }
  [[nodiscard]] bool is_collective() const { return kind >= Kind::kAllreduce; }
  [[nodiscard]] std::string_view kind_name() const { return kKindNames[static_cast<std::size_t>(kind)]; }
};

/// Ranks that have the same nodes.
struct RankClass {
  Ranks ranks;
  std::vector<TraceNode> nodes;
  Count named_after = 0;  ///< The rank whose ids and names the nodes have.
};

/// Process groups that share no rank, such as all tensor-parallel ones.
using GroupFamily = std::vector<Ranks>;

/// How the compute nodes of a trace get their times.
struct TraceCosts {
  bool roofline = false;  ///< A node that has both a time and work is costed by its work.
  Precision precision = Precision::kMixedFp16;
  std::optional<double> efficiency;  ///< The share of the roofline.
  double speedup = 1;                ///< Of the device, over the one that was recorded.
};

/// One step of a job, as each of its ranks recorded it.
struct Trace {
  Source source;
  Count ranks = 1;
  /// The last has one group of all ranks. It is for the collectives that name none.
  std::vector<GroupFamily> families;
  std::vector<RankClass> classes;  ///< Each rank is in one.
  TraceCosts costs;

  [[nodiscard]] Count peer_of(Count rank, Count distance) const { return (rank + distance) % ranks; }
};

/// `node 7 "name" of rank 3`. The rank is of the node's class.
std::string describe(const TraceNode& node, const RankClass& owner, Count rank);

/// Why the trace holds only at its own size. Nothing if it is data-parallel: it has no message, and every collective is
/// among all ranks.
std::optional<std::string> why_not_data_parallel(const Trace& trace);

/// A data-parallel trace on so many ranks, of which rank r does what rank r mod n did. Buffers keep their size.
Trace resized(const Trace& trace, Count ranks);

}  // namespace epochcast::models
