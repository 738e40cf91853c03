#pragma once

#include <compare>
#include <cstdint>

#include "models/collectives/schedule.hpp"

namespace epochcast::models {

/// The ranks that run a collective together, in terms that hold for a job of any size. All groups run it at once.
struct StatedGroup {
  Count ranks = 0;   ///< Zero: as many as the job has room for.
  Count stride = 1;  ///< Between one member and the next.

  auto operator<=>(const StatedGroup&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// The part of a training step in which something runs. The update comes once, after all passes.
enum class StepPhase : std::uint8_t { kForward, kBackward, kUpdate };

/// A collective that a `timed` layer runs besides the reduction of its gradient. Its time is not in the layer's.
struct StatedCollective {
  CollectiveOp op = CollectiveOp::kAllreduce;  ///< kPingpong is a message from one half of the group to the other.
  bool received = false;                       ///< Of a message: this is the end at which it arrives.
  Bytes size;                                  ///< One rank's whole buffer.
  StepPhase phase = StepPhase::kForward;       ///< It starts before the layer's work in that phase.
  StatedGroup group;
  Seconds overlap;  ///< The work that runs beside it before anything needs its result.

  auto operator<=>(const StatedCollective&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// How the gradients of `timed` layers were summed when they were measured.
struct StatedReduction {
  CollectiveOp op = CollectiveOp::kAllreduce;
  StatedGroup group;
  double gradient_scale = 1;  ///< The bytes that the layers state for each byte of an fp32 gradient.
};

}  // namespace epochcast::models
