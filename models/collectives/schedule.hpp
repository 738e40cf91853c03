#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "models/namespace.hpp"
#include "platforms/job_shape.hpp"

namespace epochcast::models {

enum class CollectiveOp { kAllreduce, kReduce, kBcast, kAllgather, kReduceScatter, kAlltoall, kHalo, kPingpong };
inline constexpr std::array<std::string_view, 8> kCollectiveOpNames{"allreduce",      "reduce",   "bcast", "allgather",
                                                                    "reduce-scatter", "alltoall", "halo",  "pingpong"};
inline std::string_view name_of(CollectiveOp op) { return kCollectiveOpNames[static_cast<std::size_t>(op)]; }

/// What an algorithm knows of the ranks that run it. They are numbered from 0, the root.
struct Team {
  Count size = 1;
  Count per_node = 1;    ///< Consecutive ranks in one node. The last node may hold fewer.
  Count per_domain = 1;  ///< The same in one fabric domain, which is one node or several.
  Shape box;             ///< The box that its nodes form on a torus, if they do.
  Shape mesh;            ///< For a halo.
  bool fabric_adds = false, network_adds = false, barrier_hardware = false;

  bool channels = false;    ///< The library runs rings and trees side by side to use every link of a node.
  Count lanes = 1;          ///< How many: one for each NIC of a domain.
  Count chains = 1;         ///< The chains that hang from the root in "chain".
  bool near_first = false;  ///< A binomial broadcast starts with its nearest child.
  Count k = 0;              ///< The chain length of cb-k and cc-k.

  [[nodiscard]] Count nodes() const { return (size + per_node - 1) / per_node; }
  [[nodiscard]] Count domains() const { return (size + per_domain - 1) / per_domain; }
};

/// It carries the part of the buffer that starts at the fraction `offset` and may wrap round.
struct Send {
  Count from, to;
  double offset = 0;
};
using Emit = std::function<void(const Send&)>;

/// What becomes of a message where it arrives.
enum class MessageAction {
  kCopy,
  kAdd,
  kFabricAdd,  ///< The fabric's switch adds the messages that name the same `to`, and every sender gets the sum.
  kNetworkAdd  ///< The same in the network's switches.
};

/// Messages of one size that start together and end in a barrier, `steps` times over.
struct Round {
  enum Order {
    kAlike,    ///< Every step joins the same ranks.
    kVarying,  ///< Each step has its own pairs.
    kAtOnce    ///< Each step has its own pairs, and all steps start together.
  };

  std::string pattern;  ///< Equal for rounds that join the same ranks. Folds are remembered under it.
  std::function<void(Count step, const Emit&)> messages;
  double share = 1;  ///< A message's part of the buffer.
  MessageAction action = MessageAction::kCopy;
  Count steps = 1;
  Order order = kAlike;
  Count lanes = 0;         ///< The channels that it is striped over, if the library has channels.
  bool relayed = false;    ///< Each rank passes on what it just got, so data meets every latency of the ring in turn.
  bool segmented = false;  ///< Large messages go as several steps of the library's segment size.
};

/// Trees along which segments flow one behind another. Tree t of n carries the t-th n-th of the buffer.
struct Pipeline {
  static constexpr Count kNoParent = -1;

  std::string pattern;
  std::function<Count(Count tree, Count rank)> parent;
  Count trees = 1;
  MessageAction action = MessageAction::kAdd;  ///< kAdd runs towards the roots, and kCopy away from them.
  Count lanes = 0;
};

/// What an algorithm does, in order. It lists no message until asked, and knows no size, link or time.
using SchedulePhase = std::variant<Round, Pipeline>;
using Schedule = std::vector<SchedulePhase>;

Schedule operator+(Schedule first, const Schedule& then);

/// A reduction run backwards, which is a broadcast.
Schedule spread(Schedule reduction);

/// Copies of a schedule inside a larger team: rank i of copy c is rank c x copy_stride + i x stride.
struct Nesting {
  Count stride = 1;
  Count copies = 1;
  Count copy_stride = 0;
  bool split = false;  ///< Copy c works on the c-th part of the buffer alone.
};
/// A pipeline can only be given a stride.
Schedule nest(Schedule inner, Nesting nesting);

}  // namespace epochcast::models
