#include "models/collectives/planner.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace epochcast::models {
namespace {

constexpr Count kMostTunedSegments = 4096;

std::vector<Stage::Limit> limits_of(const Overheads& overheads, const Traffic& traffic, bool striped) {
  std::vector<Stage::Limit> limits;
  limits.reserve(traffic.flows.size());
  for (std::size_t index = 0; index < traffic.flows.size(); ++index) {
    if (traffic.flows[index] == 0) continue;
    const auto role = static_cast<LinkRole>(index);
    const Rate link = overheads.rate(role, striped);
    if (link == kUnlimited) continue;
    Rate rate = link / traffic.flows[index];
    // An uplink that merely keeps up with its NICs is not what holds them back.
    const auto same = [&](const Stage::Limit& limit) {
      return std::abs(limit.rate.value() / rate.value() - 1) < 1e-12;
    };
    if (std::none_of(limits.begin(), limits.end(), same)) limits.push_back({role, std::move(rate)});
  }
  return limits;
}

Seconds flow_time(Bytes bytes, const std::vector<Stage::Limit>& limits) {
  Seconds time;
  for (const Stage::Limit& limit : limits) time = std::max(time, bytes / limit.rate.plain());
  return time;
}

Duration slowest_latency(const Overheads& overheads, const Traffic& traffic, Bytes size) {
  const Duration local = traffic.local ? overheads.latency(0, size) : Duration();
  return traffic.hops > 0 ? std::max(local, overheads.latency(traffic.hops, size)) : local;
}

/// The messages that the busiest rank handles one after another. Channels work side by side.
double messages_in_turn(const Traffic& traffic, Count lanes) {
  return std::max(1.0, std::max(traffic.sends, traffic.receives) / static_cast<double>(std::max<Count>(1, lanes)));
}

Count pieces(Bytes whole, Bytes piece) { return std::max<Count>(1, static_cast<Count>(std::ceil(whole / piece))); }

Seconds time_of(const Stage& stage) {
  return (stage.latency.plain() + flow_time(stage.bytes, stage.limits) + stage.adding.plain()) * stage.repeats;
}

/// The stages that may be a pipeline's critical path, for data that is not yet cut. With n segments it takes
///
///     max over paths of sum(latency + time / n)  +  (n - 1) max over edges of (wait + time / n)
///
/// as the first segment takes the longest path, and each later one arrives one steady slot behind it.
class PipelineStages {
 public:
  PipelineStages(const Costing& costing, const Pipeline& pipeline, const FoldedPipeline& folded) {
    const Overheads& overheads = costing.overheads;
    uncut_.gap = overheads.gap() * messages_in_turn(folded.whole, pipeline.lanes);
    uncut_.bytes = uncut_.per_tree = costing.buffer / pipeline.trees;
    if (pipeline.action == Action::kAdd) uncut_.adding = overheads.adding(uncut_.bytes * folded.whole.receives);
    std::map<int, Duration> latencies;
    const auto stage = [&](const char* name, const Traffic& edge, double repeats, bool waits) {
      const auto [latency, fresh] = latencies.try_emplace(edge.hops);
      if (fresh) latency->second = uncut_.gap + overheads.latency(edge.hops, uncut_.per_tree, true);
      return Stage{pipeline.pattern + name,
                   repeats,
                   waits ? latency->second : uncut_.gap,
                   uncut_.bytes,
                   limits_of(overheads, edge, pipeline.lanes > 0),
                   uncut_.adding};
    };
    for (const TrafficCounts& path : folded.paths) {
      Way& way = fills_.emplace_back();
      way.stages.reserve(path.size());
      for (const auto& [edge, count] : path) way.add(stage(": first segment", edge, count, true));
    }
    for (const Traffic& edge : folded.steady)
      slots_.emplace_back().add(stage(": steady slot", edge, 1, overheads.blocking()));
    segments_ = costing.segment.value() > 0 ? pieces(uncut_.bytes, costing.segment) : best_segments();
  }

  [[nodiscard]] SegmentCost cost() const {
    return {segments_, uncut_.bytes / segments_, uncut_.gap, uncut_.adding / segments_, uncut_.per_tree};
  }

  void append_to(std::vector<Stage>& stages) const {
    const SegmentCost each = cost();
    const auto append = [&](const Ways& ways, Count times) {
      if (times == 0) return;
      for (Stage stage : longest(ways, segments_).stages) {
        stage.repeats *= static_cast<double>(times);
        stage.bytes = each.bytes;
        stage.adding = each.adding;
        stages.push_back(std::move(stage));
      }
    };
    append(fills_, 1);
    append(slots_, segments_ - 1);
  }

 private:
  struct Way {
    std::vector<Stage> stages;
    Seconds waiting, working;

    void add(Stage stage) {
      waiting += stage.latency.plain() * stage.repeats;
      working += (flow_time(stage.bytes, stage.limits) + stage.adding.plain()) * stage.repeats;
      stages.push_back(std::move(stage));
    }
    [[nodiscard]] Seconds time(Count segments) const { return waiting + working / segments; }
  };
  using Ways = std::vector<Way>;

  static const Way& longest(const Ways& ways, Count segments) {
    return *std::max_element(ways.begin(), ways.end(),
                             [&](const Way& a, const Way& b) { return a.time(segments) < b.time(segments); });
  }

  /// By bisection, since the time first falls and then rises.
  [[nodiscard]] Count best_segments() const {
    const auto time = [&](Count n) { return longest(fills_, n).time(n) + longest(slots_, n).time(n) * (n - 1); };
    Count low = 1, high = kMostTunedSegments;
    while (low < high) {
      const Count middle = (low + high) / 2;
      if (time(middle + 1) < time(middle) * (1 - 1e-12)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return time(low) < time(1) ? low : 1;
  }

  SegmentCost uncut_;
  Ways fills_, slots_;
  Count segments_;
};

void add_stages(const Costing& costing, const Round& round, FoldedCollective& out) {
  const auto folded = costing.router.fold(round);
  out.sampled = std::max(out.sampled, folded->sampled);
  for (const auto& [traffic, count] : folded->steps) {
    StepCost cost = step_cost(costing, round, traffic);
    const double steps = round.order == Round::kAlike ? static_cast<double>(round.steps) : count;
    out.stages.push_back({round.pattern, steps * static_cast<double>(cost.cuts), std::move(cost.latency), cost.bytes,
                          limits_of(costing.overheads, traffic, round.lanes > 0), std::move(cost.adding)});
  }
}

void add_stages(const Costing& costing, const Pipeline& pipeline, FoldedCollective& out) {
  const auto folded = costing.router.fold(pipeline);
  if (!folded->paths.empty()) PipelineStages(costing, pipeline, *folded).append_to(out.stages);
}

Plan::After add_stage(Plan& plan, const Stage& stage, Plan::After after) {
  Route route;
  for (const Stage::Limit& limit : stage.limits) {
    route.push_back({plan.resource(std::string(kLinkRoleNames[static_cast<std::size_t>(limit.role)]), limit.rate)});
  }
  after = {plan.transfer(communication(stage.name), stage.bytes, std::move(route), stage.latency, std::move(after))};
  if (stage.adding.value() == 0) return after;
  return {plan.delay(communication(stage.name, "reduction arithmetic"), stage.adding, std::move(after))};
}

}  // namespace

StepCost step_cost(const Costing& costing, const Round& round, const Traffic& traffic) {
  const Overheads& overheads = costing.overheads;
  StepCost cost{.bytes = costing.buffer * round.share};
  if (round.segmented && costing.segment.value() > 0) cost.cuts = pieces(cost.bytes, costing.segment);
  cost.bytes = cost.bytes / cost.cuts;
  if (round.relayed && traffic.hops > 0 && !overheads.blocking()) {
    cost.latency = overheads.latency(traffic.mean_hops, cost.bytes) * traffic.network_share;
    if (traffic.local) cost.latency += overheads.latency(0, cost.bytes) * (1 - traffic.network_share);
  } else {
    cost.latency = slowest_latency(overheads, traffic, cost.bytes);
  }
  if (const double more = messages_in_turn(traffic, round.lanes) - 1; more > 0) cost.latency += overheads.gap() * more;
  if (round.action == Action::kAdd) cost.adding = overheads.adding(cost.bytes * traffic.receives);
  return cost;
}

SegmentCost segment_cost(const Costing& costing, const Pipeline& pipeline) {
  return PipelineStages(costing, pipeline, *costing.router.fold(pipeline)).cost();
}

std::optional<FoldedCollective> fold_collective(const Costing& costing, Seconds to_beat) {
  FoldedCollective folded{.launch = costing.overheads.launch(), .estimate = costing.overheads.launch().plain()};
  for (const Phase& phase : costing.schedule) {
    std::size_t next = folded.stages.size();
    std::visit([&](const auto& any) { add_stages(costing, any, folded); }, phase);
    for (; next < folded.stages.size(); ++next) folded.estimate += time_of(folded.stages[next]);
    if (folded.estimate >= to_beat) return std::nullopt;
  }
  return folded;
}

Plan folded_plan(const FoldedCollective& folded) {
  Plan plan;
  Plan::After after{plan.delay(communication("launch", "library overhead"), folded.launch)};
  for (const Stage& stage : folded.stages) {
    if (stage.repeats == 1) {
      after = add_stage(plan, stage, std::move(after));
    } else {
      Plan once;
      add_stage(once, stage, {});
      after = {plan.call(communication(stage.name), share(std::move(once)), stage.repeats, std::move(after))};
    }
  }
  return plan;
}

}  // namespace epochcast::models
