#pragma once

#include "core/count.hpp"
#include "models/namespace.hpp"

namespace epochcast::models {

inline constexpr Count kMostPassesInUpdate = 1024;

/// How a job divides a machine, and a batch. Counts are for one instance.
struct Layout {
  Count nodes = 1;
  Count devices = 1;       ///< With `eval_devices`.
  Count eval_devices = 0;  ///< They only evaluate, while the rest train on.
  Count instances = 1;
  Count model_parallel = 1;  ///< Devices in a replica.
  Count local_batch = 1;     ///< Samples of a replica in one pass.
  Count grad_accumulation = 1;
  Count batchnorm_group = 1;

  [[nodiscard]] Count ranks() const { return devices - eval_devices; }
  [[nodiscard]] Count replicas() const { return ranks() / model_parallel; }
  [[nodiscard]] Count ranks_per_node() const { return (devices + nodes - 1) / nodes; }
  [[nodiscard]] Count training_nodes() const { return (ranks() + ranks_per_node() - 1) / ranks_per_node(); }
  /// Samples of one pass over all replicas. An update covers `grad_accumulation` passes.
  [[nodiscard]] Count global_batch() const { return local_batch * replicas(); }
};

}  // namespace epochcast::models
