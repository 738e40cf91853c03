#pragma once

#include <vector>

#include "studies/readers/kineto_trace.hpp"

namespace epochcast::studies {

/// One direction of a layer, in microseconds.
struct TracedPass {
  double busy = 0;     ///< Its own kernels; without a device, its own time on the host.
  double elapsed = 0;  ///< Its share of the step, with launch gaps and the small operators beside it.
};

struct TracedLayer {
  const HostEvent* forward_event;
  const HostEvent* backward_event = nullptr;  ///< The first, whose input is the gradient of the layer's output.
  TracedPass forward, backward;
  double gradient_bytes = 0;
  double bucket_bytes = 0;  ///< The all-reduces that start when its gradient is ready.
};

/// The `elapsed` times add up to the step, less its waits for input and for the last all-reduce.
struct TracedStep {
  double length = 0;
  std::vector<TracedLayer> layers;  ///< In forward order.
  TracedPass update;                ///< Everything after the backward pass.
};

/// A layer is an outermost forward operator that has a backward node, or that `always_a_layer` names.
std::vector<TracedStep> traced_steps(const KinetoTrace& trace, bool (*always_a_layer)(const HostEvent&),
                                     const LogPlace& file);

}  // namespace epochcast::studies
