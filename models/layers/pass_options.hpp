#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "models/namespace.hpp"

namespace epochcast::models {

/// Fused attention keeps its scores on the chip. Unfused attention writes them to memory.
enum class Attention : std::uint8_t { kFused, kUnfused };
inline constexpr std::array<std::string_view, 2> kAttentionNames{"fused", "unfused"};

/// What the backward pass computes again, so that the forward pass need not keep it: nothing, the core of attention, or
/// every block from its input (Korthikanti et al. 2022, arXiv:2205.05198).
enum class Recompute : std::uint8_t { kNone, kSelective, kFull };
inline constexpr std::array<std::string_view, 3> kRecomputeNames{"none", "selective", "full"};

}  // namespace epochcast::models
