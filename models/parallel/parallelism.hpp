#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/count.hpp"
#include "models/layers/pass_options.hpp"

namespace epochcast::models {

enum class PipelineSchedule : std::uint8_t { k1f1b, kInterleaved, kGpipe, kZeroBubble };
inline constexpr std::array<std::string_view, 4> kPipelineScheduleNames{"1f1b", "interleaved", "gpipe", "zero-bubble"};

/// What the replicas divide among them: nothing, or ZeRO's stages 1 to 3 (Rajbhandari et al. 2020, arXiv:1910.02054).
enum class Sharding : std::uint8_t { kNone, kOptimizer, kGradients, kFull };
inline constexpr std::array<std::string_view, 4> kShardingNames{"none", "optimizer", "gradients", "full"};

/// How the ranks that split a sequence attend to all of it: by passing keys and values round a ring, or by trading
/// their tokens for whole heads (Ulysses; Jacobs et al. 2023, arXiv:2309.14509).
enum class ContextExchange : std::uint8_t { kRing, kAllToAll };
inline constexpr std::array<std::string_view, 2> kContextExchangeNames{"ring", "all-to-all"};

/// The ways in which ranks work together. Each has traffic of its own.
enum class ParallelAxis : std::uint8_t { kTensor, kContext, kExpert, kPipeline, kData };
inline constexpr std::array<std::string_view, 5> kAxisNames{"tensor", "context", "expert", "pipeline", "data"};

/// A value for each ParallelAxis.
template <class Value>
struct ByAxis : std::array<Value, kAxisNames.size()> {
  Value& operator()(ParallelAxis axis) { return (*this)[static_cast<std::size_t>(axis)]; }
  const Value& operator()(ParallelAxis axis) const { return (*this)[static_cast<std::size_t>(axis)]; }
};

/// How devices divide a model. Ranks are ordered tensor, context, data, pipeline, the first varying fastest.
struct Parallelism {
  Count tensor = 1, context = 1, pipeline = 1;
  Count expert = 1;          ///< The ranks of a stage over which a layer's experts are spread.
  Count expert_tensor = 1;   ///< The ranks that split each expert: 1, or `tensor`.
  Count virtual_stages = 1;  ///< The chunks of the model on each stage.
  PipelineSchedule schedule = PipelineSchedule::k1f1b;
  ContextExchange context_exchange = ContextExchange::kRing;
  Sharding sharding = Sharding::kNone;
  Count shard_group = 0;  ///< Zero: every rank that holds the same weights.
  bool sequence_parallel = false;
  bool tp_overlap = false;
  std::optional<Attention> attention;  ///< Empty: as a list of layers says. A transformer has both.
  std::optional<Recompute> recompute;

  /// Of one replica.
  [[nodiscard]] Count devices() const { return tensor * context * pipeline; }
  [[nodiscard]] Count chunks() const { return pipeline * virtual_stages; }
  /// The context ranks among which the heads of attention's core are divided.
  [[nodiscard]] Count context_head_parts() const {
    return context_exchange == ContextExchange::kAllToAll ? context : 1;
  }
  /// Whether no device holds all of the model and its state.
  [[nodiscard]] bool divides_model() const { return devices() > 1 || expert > 1 || sharding != Sharding::kNone; }
};

}  // namespace epochcast::models
