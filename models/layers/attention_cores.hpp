#pragma once

#include <vector>

#include "models/layers/network.hpp"

namespace epochcast::models {

/// Attention that is written out as layers, which is how exports and hand-written code have it: a product gives the
/// scores, a softmax and any scales, masks and dropout go over them, and a second product weighs the values.
struct AttentionCore {
  std::size_t scores, values;        ///< The layers of the two products.
  std::vector<std::size_t> between;  ///< The others. Nothing outside the core reads what they give.
};

/// No layer is in two of them.
std::vector<AttentionCore> find_attention_cores(const Network& network);

/// The second product becomes a fused `attention` layer, and the other layers do nothing. Each layer must have an
/// operation of its own.
void fuse_attention_core(const AttentionCore& core, Network& network);

}  // namespace epochcast::models
