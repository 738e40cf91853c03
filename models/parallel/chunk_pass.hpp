#pragma once

#include <map>
#include <optional>
#include <vector>

#include "models/parallel/blocks.hpp"
#include "models/parallel/pipeline_schedule.hpp"
#include "models/parallel/rank_grid.hpp"
#include "models/training/step.hpp"

namespace epochcast::models {

/// A task as any stage would do it: a collective's groups are not yet those of one stage.
struct Piece {
  Label label;
  Work work;
  ParallelAxis axis = ParallelAxis::kData;  ///< Of a collective.
  Seconds alone;                            ///< About how long it takes with the links to itself.
  Bytes sent;                               ///< By each rank.
};
using Pieces = std::vector<Piece>;

/// Kernels, and the collectives that run beside them.
struct Overlap {
  Piece kernels;
  Pieces beside;
};

/// Some blocks of a pass, with their like work added up.
struct PassSlice {
  Pieces gathers;     ///< They start with it, and bring the weights of the block after each of its own.
  Pieces reductions;  ///< So do these, for the gradients of the block before each.
  Pieces blocking;
  std::vector<Overlap> overlaps;
  Piece kernels;  ///< The rest of them.
};

/// One pass through a chunk.
struct ChunkPass {
  Pieces first_gathers;  ///< Nothing can start without them.
  std::vector<PassSlice> slices;
  Pieces last_reductions;  ///< Nothing of the pass is left to run beside them.

  // Sums over all its pieces.
  Seconds kernel_time, data_time;  ///< The second is of the weights and gradients, with the links to themselves.
  Seconds exposed_time;            ///< Of the exchanges that no kernel hides.
  ByAxis<Bytes> sent{};
};

/// The traffic between replicas that goes with a pass.
struct DataTraffic {
  bool gathers = false;      ///< Weights, within each shard group.
  bool scatters = false;     ///< Gradients, within each shard group.
  bool all_reduces = false;  ///< Gradients, or their shards, between the groups.

  auto operator<=>(const DataTraffic&) const = default;  // NOLINT(modernize-use-nullptr): the 0 is the compiler's
};

/// What the device itself does in a pass, by part. The parts sum to the time of the pass's kernel pieces.
struct BusyTime {
  Seconds kernels, waiting;
  ByAxis<Seconds> lost{};  ///< To the exchanges that run beside the kernels.

  void add(const BusyTime& other, double times);
  [[nodiscard]] Seconds total() const;
};

/// Turns a model's blocks into the passes of its chunks.
class ChunkPasses {
 public:
  /// All must outlive it.
  ChunkPasses(const StepContext& context, const ModelBlocks& model, const ModelCosts& costs);

  /// Equal chunks share one, which lives as long as this.
  const ChunkPass& pass(Count chunk, PassKind kind, DataTraffic traffic);
  /// Of one micro-batch, forward and backward.
  [[nodiscard]] BusyTime busy_time(Count chunk) const;

 private:
  /// A block's pass with the host's delay, and what exchanges cost its kernels.
  struct Timed {
    Duration time;
    BusyTime parts;
  };
  struct TimedBlock {
    Timed forward, backward;
  };

  [[nodiscard]] Timed timed(const BlockPass& pass) const;
  [[nodiscard]] Piece collective(ParallelAxis axis, CollectiveOp op, Bytes bytes, RankGroups groups, Count times) const;
  [[nodiscard]] Piece kernels(PassKind kind, const Duration& time) const;
  [[nodiscard]] PassSlice slice(const Chunk& runs, PassKind kind, bool starts_pass) const;
  void add_gathers(Pieces& pieces, const BlockSize& size, Count times) const;
  void add_reductions(Pieces& pieces, const BlockSize& size, Count times, DataTraffic traffic) const;
  [[nodiscard]] ChunkPass new_pass(Chunk runs, PassKind kind, DataTraffic traffic) const;

  const StepContext& context_;
  const ModelBlocks& model_;
  const ModelCosts& costs_;
  RankGrid grid_;
  std::vector<TimedBlock> timed_;
  std::vector<Count> first_alike_;  ///< By chunk: the first with the same blocks.
  std::map<std::tuple<Count, PassKind, DataTraffic>, ChunkPass> passes_;
};

/// The part of a step to which an axis's traffic is booked.
constexpr Part part_of(ParallelAxis axis) {
  return static_cast<Part>(account_of(Part::kTensorTraffic) + static_cast<int>(axis));
}

}  // namespace epochcast::models
