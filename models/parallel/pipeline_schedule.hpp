#pragma once

#include <vector>

#include "models/parallel/parallelism.hpp"

namespace epochcast::models {

enum class PassKind : std::uint8_t { kForward, kBackward, kWeightGradient };

/// One micro-batch's pass through one chunk of the model.
struct StagePass {
  PassKind kind;
  Count micro_batch;
  Count chunk;  ///< Counted over the whole model.
};

/// What a stage does in an update of so many micro-batches, in order. Only `zero-bubble` takes the weights' gradients
/// in passes of their own.
///
/// 1F1B and its interleaved form are from Narayanan et al. 2021 (arXiv:2104.04473), GPipe from Huang et al. 2019
/// (arXiv:1811.06965), and `zero-bubble` is ZB-H1 of Qi et al. 2023 (arXiv:2401.10241).
std::vector<StagePass> stage_order(const Parallelism& parallel, Count stage, Count micro_batches);

/// A full pipeline repeats itself after a micro-batch for each stage. This is the fewest micro-batches that show one
/// such period in the steady state, and leave out a whole number of them.
Count micro_batches_to_list(const Parallelism& parallel, Count micro_batches);

}  // namespace epochcast::models
