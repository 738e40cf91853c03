#pragma once

#include <array>

#include "models/async/server_links.hpp"
#include "models/training/step.hpp"

namespace epochcast::models {

/// The routes between the scenario's parameter servers and `ranks` of its nodes' ranks.
/// Throws InputError if the machine has no room for the servers.
ServerNetwork job_servers(const StepContext& context, Count ranks, bool exhaustive);

/// Synchronous parameter servers, as in BytePS. A node sums its devices' gradients and pushes them to every shard; then
/// it pulls the sums and shares them out. Gradients are cut into partitions, which pass these stages as a pipeline.
class PushPull {
 public:
  explicit PushPull(const StepContext& context);

  /// Returns the activity after which every device has this sum, and those of all earlier calls.
  Plan::After add(Plan& plan, Bytes bytes, const Plan::After& ready);

 private:
  const StepContext& context_;
  Count servers_;
  ServerNetwork network_;
  Bytes partition_;
  Traced node_slowdown_;
  Rate shard_rate_;  ///< Of one node's flow to or from one shard, while all flow.
  std::array<Plan::After, 4> stages_;
};

}  // namespace epochcast::models
