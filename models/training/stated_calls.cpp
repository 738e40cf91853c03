#include "models/training/stated_calls.hpp"

#include <fmt/format.h>

#include <map>
#include <numeric>
#include <utility>

#include "models/layers/network.hpp"

namespace epochcast::models {
namespace {

/// Each rank of the first half of a group, with its counterpart in the second. If the group is odd, the job's halves.
RankGroups across_halves(const RankGroups& groups, Count ranks) {
  if (groups.size % 2 == 0) return {2, groups.size / 2 * groups.stride};
  return RankGroups::pairs(0, ranks / 2, ranks / 2);
}

}  // namespace

std::span<const StatedCollective> stated_collectives(const StepWork& work, const LayerWork& layer) {
  if (!layer.stated) return {};
  return work.network->operation(work.network->layers[&layer - work.layers.data()]).stated.collectives;
}

RankGroups groups_in_job(const StatedGroup& group, const StepContext& context) {
  const Count ranks = context.scenario.layout.ranks();
  const Count stride = std::gcd(group.stride, ranks);
  const Count size = std::gcd(group.ranks, ranks / stride);
  if (const Count span = std::max<Count>(group.ranks, 1) * group.stride; ranks % span != 0) {
    context.notes.warn(
        fmt::format("workload: its collectives need a multiple of {} ranks, and the job has {}, so they run in smaller "
                    "groups than were measured",
                    span, ranks));
  }
  return {size, stride};
}

std::vector<StatedCall> stated_calls(const LayerWork& layer, StepPhase phase, const StepContext& context) {
  const std::span<const StatedCollective> stated = stated_collectives(context.device.work, layer);
  std::map<std::pair<double, StatedGroup>, Count> sends;
  for (const StatedCollective& each : stated) {
    if (each.phase == phase && each.op == CollectiveOp::kPingpong && !each.received)
      ++sends[{each.size.value(), each.group}];
  }
  std::vector<StatedCall> calls;
  for (const StatedCollective& each : stated) {
    if (each.phase != phase || (each.received && sends[{each.size.value(), each.group}]-- > 0)) continue;
    RankGroups groups = groups_in_job(each.group, context);
    if (groups.size == 1) continue;
    if (each.op == CollectiveOp::kPingpong) groups = across_halves(groups, context.scenario.layout.ranks());
    // A barrier has no size, and is a collective of one number.
    calls.push_back({{each.op, std::max(each.size, Bytes(sizeof(float))), "default", groups}, each.overlap});
  }
  return calls;
}

void warn_of_unused_collectives(const StepContext& context, std::string_view method) {
  const StepWork& work = context.device.work;
  std::size_t count = 0;
  for (const LayerWork& layer : work.layers) count += stated_collectives(work, layer).size();
  if (count == 0) return;
  context.notes.warn(fmt::format(
      "workload: the {} `collectives` of its layers are left out, as {} has only its own traffic", count, method));
}

}  // namespace epochcast::models
