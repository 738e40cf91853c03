#pragma once

#include <string>
#include <vector>

#include "core/engine/world.hpp"
#include "models/namespace.hpp"
#include "platforms/placement.hpp"

namespace epochcast::models {

/// The network between workers and sharded parameter servers.
struct ServerLinks {
  /// A worker's flows, each of one shard's bytes: one for every shard, or a single folded one that stands for all.
  struct Flows {
    std::vector<Route> push, pull;
    Seconds latency;  ///< To the farthest shard.

    template <class Archive>
    void serialize(Archive& archive) {
      archive(push, pull, latency);
    }
  };

  std::vector<Bandwidth> capacities;
  std::vector<Flows> workers;  ///< Empty where communication is free.
  /// The transfers that the servers admit at once in each direction: enough to fill their NICs.
  std::int64_t window = 2;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(capacities, workers, window);
  }
};

struct ServerNetwork {
  ServerLinks links;
  /// The link that is busiest when every worker moves one byte to or from every shard, and its time to carry them.
  std::string busiest;
  Seconds busiest_time;
  Seconds latency;  ///< The longest.
};

/// Routes between host buffers. The servers are `servers` further nodes, placed after the workers' own.
///
/// Unless `exhaustive`, a worker's flows to all shards become one, which loads each link as they did together, and
/// links that carry the same loads become one. That is exact when the shards are alike.
ServerNetwork server_network(const Platform& platform, const JobLayout& layout, Count servers, bool exhaustive);

}  // namespace epochcast::models
