#pragma once

#include <span>
#include <vector>

#include "studies/readers/kineto_gradients.hpp"

namespace epochcast::studies {

/// A collective other than the gradients' reduction.
struct CollectiveInPass {
  const TracedCollective* collective;
  double overlap;  ///< The device's work that does not wait for it, in microseconds.
};

/// One direction of a layer, in microseconds.
struct TracedPass {
  double busy = 0;     ///< Its own kernels; without a device, its own time on the host.
  double elapsed = 0;  ///< Its share of the step, with launch gaps and the small operators beside it.
  std::vector<CollectiveInPass> collectives;  ///< Those that start just before it, or within it.
};

struct TracedLayer {
  const HostEvent* forward_event;
  const HostEvent* backward_event = nullptr;  ///< The first, whose input is the gradient of the layer's output.
  TracedPass forward, backward;
  std::size_t pass = 0;       ///< Which of the step's calls of backward() it belongs to.
  bool learns = false;        ///< Its backward pass gives a parameter a gradient.
  bool communicates = false;  ///< A collective is called within its own operators.
  double gradient_bytes = 0;
  double bucket_bytes = 0;  ///< The reductions that start when its gradient is ready.
};

/// The `elapsed` times add up to the step, less its waits for input and for collectives.
struct TracedStep {
  double length = 0;
  /// In forward order. Of several passes the last comes first: run backwards, the list then ends as the step does.
  std::vector<TracedLayer> layers;
  TracedPass update;  ///< Everything after the backward pass.
  StepGradients gradients;
};

/// A layer is an outermost forward operator that has a backward node, or that `always_a_layer` names.
std::vector<TracedStep> traced_steps(const KinetoTrace& trace, std::span<const TracedCollective> collectives,
                                     bool (*always_a_layer)(const HostEvent&), const LogPlace& file);

}  // namespace epochcast::studies
