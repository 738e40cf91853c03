#include "models/parallel/pipeline_schedule.hpp"

#include <algorithm>

namespace epochcast::models {
namespace {

/// The micro-batches go through all of a stage's chunks in groups, of one for each stage. The last takes any remainder.
std::vector<StagePass> passes_in_order(const Parallelism& parallel, Count stage, Count micro_batches, PassKind kind) {
  std::vector<StagePass> passes;
  passes.reserve(micro_batches * parallel.virtual_stages);
  for (Count first = 0, end = 0; first < micro_batches; first = end) {
    end = first + 2 * parallel.pipeline > micro_batches ? micro_batches : first + parallel.pipeline;
    for (Count turn = 0; turn < parallel.virtual_stages; ++turn) {
      const Count place = kind == PassKind::kForward ? turn : parallel.virtual_stages - 1 - turn;
      for (Count each = first; each < end; ++each) passes.push_back({kind, each, place * parallel.pipeline + stage});
    }
  }
  return passes;
}

/// The forward passes before the one that the first backward pass follows.
Count warm_up_passes(const Parallelism& parallel, Count stage, Count micro_batches) {
  const Count later_stages = parallel.pipeline - stage - 1;
  if (parallel.schedule == PipelineSchedule::kGpipe) return micro_batches;
  if (parallel.virtual_stages == 1) return later_stages;
  return 2 * later_stages + (parallel.virtual_stages - 1) * (parallel.pipeline + micro_batches % parallel.pipeline);
}

}  // namespace

std::vector<StagePass> stage_order(const Parallelism& parallel, Count stage, Count micro_batches) {
  const std::vector<StagePass> forward = passes_in_order(parallel, stage, micro_batches, PassKind::kForward);
  const std::vector<StagePass> backward = passes_in_order(parallel, stage, micro_batches, PassKind::kBackward);
  const Count passes = std::ssize(forward);
  const Count ahead = std::min(warm_up_passes(parallel, stage, micro_batches), passes);
  const bool splits = parallel.schedule == PipelineSchedule::kZeroBubble;
  std::vector<StagePass> order(forward.begin(), forward.begin() + ahead);
  // Each stage puts off the weights' gradients by its own number, and fills the end of the step with them.
  for (Count i = 0; i < passes + (splits ? stage : 0); ++i) {
    if (ahead + i < passes) order.push_back(forward[ahead + i]);
    if (i < passes) order.push_back(backward[i]);
    if (splits && i >= stage) order.push_back({PassKind::kWeightGradient, i - stage, stage});
  }
  return order;
}

Count micro_batches_to_list(const Parallelism& parallel, Count micro_batches) {
  const Count period = parallel.pipeline;
  // The first micro-batch may gather weights and the last reduce gradients, so neither may lie in the period.
  Count fewest = std::max<Count>(2 * period, 3);
  if (parallel.schedule == PipelineSchedule::kZeroBubble) fewest += period;
  if (parallel.virtual_stages > 1) fewest += micro_batches % period == 0 ? period : 3 * period;
  return micro_batches <= fewest ? micro_batches : fewest + (micro_batches - fewest) % period;
}

}  // namespace epochcast::models
