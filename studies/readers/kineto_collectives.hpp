#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "models/layers/stated_collective.hpp"
#include "studies/readers/kineto_trace.hpp"

namespace epochcast::studies {

/// One call of a collective, or one end of a message. Times are in microseconds.
struct TracedCollective {
  enum class Caller : std::uint8_t { kOther, kBackwardNode, kGradientHook };
  enum class Carrier : std::uint8_t { kUnseen, kDevice, kHost };

  TraceNode::Kind kind;
  std::optional<double> elements;  ///< Of one rank's whole buffer.
  ElementType type;
  std::optional<StatedGroup> group;  ///< Empty if the trace does not say which ranks took part.
  Caller caller = Caller::kOther;
  double called = 0, returned = 0;  ///< On the host. Below 0 if the trace has only its kernel, and no launch.
  Carrier carrier = Carrier::kUnseen;
  double start = 0, end = 0;  ///< Of the transfer, with its wait for the other ranks.

  [[nodiscard]] double bytes() const { return elements.value_or(0) * type.bytes; }
};

/// Joins the records of each call with the kernels or the backend's thread that carried it out. In order of call.
std::vector<TracedCollective> traced_collectives(const KinetoTrace& trace);

}  // namespace epochcast::studies
