#pragma once

#include <set>
#include <span>
#include <utility>
#include <vector>

#include "studies/readers/kineto_collectives.hpp"

namespace epochcast::studies {

/// FSDP pads its buffers a little, so sizes agree if they are within this share of each other.
inline constexpr double kPaddingShare = 0.01;

/// What one AccumulateGrad added to a parameter's gradient.
struct AccumulatedGradient {
  std::size_t layer;
  double elements;
  ElementType type;
};

/// A collective, with the layer whose backward pass had last begun when it was called.
struct CollectiveAfterLayer {
  const TracedCollective* collective;
  std::size_t layer;
};

/// One call of backward(), with the forward pass before it and what follows it until the next.
struct TracedBackward {
  std::vector<AccumulatedGradient> gradients;
  std::vector<CollectiveAfterLayer> collectives;  ///< From its start until the next forward pass or update.
  bool updates = false;                           ///< An optimiser's step follows it.
};

/// The kind and the elements of each collective outside the backward passes.
using ForwardSizes = std::set<std::pair<TraceNode::Kind, double>>;

/// The gradients that a step's ranks exchange, or would.
struct StepGradients {
  std::vector<double> bytes;                     ///< Of each layer.
  std::vector<CollectiveAfterLayer> reductions;  ///< The collectives that summed them.
  double accumulated = 0;                        ///< The bytes by the shapes, in all passes together.
  double recorded = 0;                           ///< The bytes of the reductions.
  bool fewer_numbers = false;                    ///< The reductions carry fewer numbers than the gradients have.
  std::size_t passes = 0;                        ///< That gave gradients.
  std::string_view precision = "fp32";           ///< Of most of the bytes.
};

/// Passes that add to the same gradients count once, on the last. Where the trace has the size of their reduction, the
/// layers share that in proportion to their shapes.
StepGradients step_gradients(std::span<const TracedBackward> passes, std::size_t layers,
                             const ForwardSizes& forward_sizes);

}  // namespace epochcast::studies
