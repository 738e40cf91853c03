#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/layers/workload.hpp"
#include "models/training/layout.hpp"

namespace epochcast::models {

/// A rule that a layout breaks.
struct LayoutFault {
  std::string key;    ///< The scenario's key to blame.
  std::string cause;  ///< It names the degrees and what they must divide.
};

/// What the degrees of a layout must divide, besides the model.
struct LayoutTargets {
  const Workload& workload;
  Count ranks;             ///< That train, over the devices that split a sample in space.
  Count sequence_length;   ///< Zero if unknown.
  Count global_batch = 0;  ///< Zero where it follows from the replicas.
  Count micro_batch = 0;   ///< Zero where it is free.
};

/// The first rule that it breaks, if any.
std::optional<LayoutFault> layout_fault(const Parallelism& parallel, const LayoutTargets& targets);

/// The ranks that split each expert unless a scenario says: the tensor ranks, where every rank has all experts, or
/// where experts are wide and the stage has room for both groups.
Count usual_expert_tensor(const Parallelism& parallel, const LayoutTargets& targets);

/// A few sets of degrees that break no rule, the most like `parallel` first. Each is the keys that differ, as
/// "tensor_parallel=4 pipeline_parallel=2".
std::vector<std::string> nearest_layouts(const Parallelism& parallel, const LayoutTargets& targets);

/// In ascending order.
std::vector<Count> divisors_of(Count number);

}  // namespace epochcast::models
