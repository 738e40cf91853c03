#include "models/training/exchanges.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "models/training/run_terms.hpp"
#include "models/training/stated_calls.hpp"

namespace epochcast::models {

Exchanges::Exchanges(const StepContext& context, Part part)
    : context_(context),
      part_(part),
      batchnorm_ranks_(part == Part::kEvaluation
                           ? 1
                           : context.scenario.layout.batchnorm_group * context.scenario.layout.model_parallel) {
  const bool stated = std::ranges::any_of(context.device.work.layers, &LayerWork::stated);
  if (context.scenario.layout.model_parallel == 1 && batchnorm_ranks_ == 1 && !stated) return;
  const RunTerms terms(context.scenario, context.calibration);
  slowdown_ = 1 + terms.overhead(run_term::kReduceSlowdown);
  set_up_ = terms.overhead(run_term::kExchange) * terms.fixed_cost_factor();
}

bool Exchanges::needed_by(const LayerWork& layer) const {
  return layer.halo.value() > 0 || layer.rows.times > 0 || (batchnorm_ranks_ > 1 && layer.statistics.value() > 0) ||
         !stated_collectives(context_.device.work, layer).empty();
}

void Exchanges::add(const LayerWork& layer) {
  if (layer.halo.value() > 0) ++halos_[layer.halo.value()];
  if (layer.rows.times > 0) rows_[{layer.rows.gathers, layer.rows.bytes.value()}] += layer.rows.times;
  // Statistics are a few kilobytes, so latency rules, and sizes within a factor of two can be costed as one.
  if (batchnorm_ranks_ > 1 && layer.statistics.value() > 0) {
    ++statistics_[std::exp2(std::ceil(std::log2(layer.statistics.value())))];
  }
}

void Exchanges::add(const CollectiveCall& call) { ++stated_[{call.op, call.bytes.value(), call.groups}]; }

void Exchanges::flush(JobGraph& graph) {
  Count exchanges = 0;
  const auto run = [&](std::string name, CollectiveCall call, Count times) {
    exchanges += times;
    graph.add({.label = label_of(std::move(name), part_),
               .stream = stream::kCompute,
               .work = work::Collective{std::move(call), context_.scenario.library, times, slowdown_}});
  };
  const RankGroups replica{context_.scenario.layout.model_parallel};
  for (const auto& [bytes, times] : std::exchange(halos_, {})) {
    run("halo exchange", {CollectiveOp::kHalo, Bytes(bytes), "default", replica, context_.device.work.grid}, times);
  }
  for (const auto& [kind, times] : std::exchange(rows_, {})) {
    const CollectiveOp op = kind.first ? CollectiveOp::kAllgather : CollectiveOp::kAlltoall;
    run("row exchange", {op, Bytes(kind.second), "default", replica}, std::llround(times));
  }
  for (const auto& [bytes, times] : std::exchange(statistics_, {})) {
    run("batch norm", {CollectiveOp::kAllreduce, Bytes(bytes), "default", {batchnorm_ranks_}}, times);
  }
  if (const Duration time = set_up_ * exchanges; time.value() > 0) {
    graph.add({.label = label_of("pack and launch exchanges", part_),
               .stream = stream::kCompute,
               .work = work::Idle{time, Limit::kLaunches}});
  }
  for (const auto& [kind, times] : std::exchange(stated_, {})) {
    const auto& [op, bytes, groups] = kind;
    run(std::string(name_of(op)), {op, Bytes(bytes), "default", groups}, times);
  }
}

}  // namespace epochcast::models
