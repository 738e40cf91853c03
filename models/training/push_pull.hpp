#pragma once

#include "models/training/step.hpp"

namespace epochcast::models {

/// Synchronous parameter servers, as in BytePS. A node sums its devices' gradients and pushes them to every shard; then
/// it pulls the sums and shares them out. Gradients are cut into partitions, which pass these stages as a pipeline.
class PushPull {
 public:
  explicit PushPull(const StepContext& context);

  /// Returns the task after which every device has this sum, and those of all earlier calls.
  TaskId add(JobGraph& graph, Bytes bytes, TaskId ready) const;

 private:
  const StepContext& context_;
  Bytes partition_;
  Traced node_slowdown_;
  Quantity<TimePerByte::dimension, Traced> host_time_;  ///< For each byte between one node and one shard.
};

}  // namespace epochcast::models
