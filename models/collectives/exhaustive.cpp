#include <fmt/format.h>

#include <map>
#include <utility>

#include "models/collectives/pipeline_fold.hpp"
#include "models/collectives/planner.hpp"

namespace epochcast::models {
namespace {

constexpr double kMostListedMessages = 1.5e6;
constexpr double kMostSimulatedMessages = 1e8;

void check_size(double listed, double simulated) {
  if (listed <= kMostListedMessages && simulated <= kMostSimulatedMessages) return;
  throw InputError(
      fmt::format("exhaustive: a phase of this collective has {:.3g} messages, {:.3g} of them distinct; the limits are "
                  "{:.3g} and {:.3g}",
                  simulated, listed, kMostSimulatedMessages, kMostListedMessages));
}

/// A plan that gains a resource for each link as routes first cross it.
class WiredPlan {
 public:
  WiredPlan(const Overheads& overheads, bool striped) : overheads_(overheads), striped_(striped) {}

  Route route(const Path& path) {
    Route route;
    for (const Link& link : path.links) {
      const auto [entry, fresh] = resources_.try_emplace(link);
      if (fresh) {
        entry->second = plan.resource(std::string(kLinkRoleNames[static_cast<std::size_t>(link.role)]),
                                      overheads_.rate(link.role, striped_));
      }
      route.push_back({entry->second});
    }
    return route;
  }

  Plan plan;

 private:
  const Overheads& overheads_;
  bool striped_;
  std::map<Link, ResourceId> resources_;
};

/// The steps from `first` up to `last`, all at once, and how many times to run them to send whole messages.
std::pair<PlanRef, Count> unfold_steps(const Costing& costing, const Round& round, Count first, Count last) {
  Router& router = costing.router;
  const Round these{.pattern = fmt::format("{} steps {} to {}", round.pattern, first, last),
                    .messages =
                        [&](Count /*step*/, const Emit& emit) {
                          for (Count step = first; step < last; ++step) round.messages(step, emit);
                        },
                    .action = round.action,
                    .lanes = round.lanes,
                    .relayed = round.relayed};
  const StepCost cost = step_cost(costing, round, router.fold(these)->steps.begin()->first);
  WiredPlan wired(costing.overheads, round.lanes > 0);
  const ActivityId start = wired.plan.delay(communication(round.pattern), cost.latency);
  Plan::After flows{start};
  these.messages(0, [&](const Send& m) {
    for (Count copy = 0; copy < router.copies(); ++copy) {
      Route route = wired.route(router.route(copy, m.from, m.to, round.action, round.lanes > 0));
      flows.push_back(wired.plan.transfer(communication("message"), cost.bytes, std::move(route), {}, {start}));
    }
  });
  wired.plan.delay(communication("barrier", "reduction arithmetic"), cost.adding, std::move(flows));
  return {share(std::move(wired.plan)), cost.cuts};
}

Plan::After unfold(const Costing& costing, const Round& round, Plan& plan, Plan::After after) {
  const auto per_step =
      static_cast<double>(costing.router.team_size() * costing.router.copies() * std::max<Count>(1, round.lanes));
  const double all = per_step * static_cast<double>(round.steps);
  check_size(round.order == Round::kAlike ? per_step : all,
             all * static_cast<double>(step_cost(costing, round, {}).cuts));
  const Count distinct = round.order == Round::kVarying ? round.steps : 1;
  for (Count step = 0; step < distinct; ++step) {
    const auto [once, cuts] =
        unfold_steps(costing, round, step, round.order == Round::kAtOnce ? round.steps : step + 1);
    const Count repeats = cuts * (round.order == Round::kAlike ? round.steps : 1);
    after = {plan.replay(communication(round.pattern), once, static_cast<std::uint64_t>(repeats), std::move(after))};
  }
  return after;
}

/// No barriers: a segment takes an edge once the sender has it and the segment before it has gone.
Plan::After unfold(const Costing& costing, const Pipeline& pipeline, Plan& plan, Plan::After after) {
  Router& router = costing.router;
  const Overheads& overheads = costing.overheads;
  const std::vector<TreeEdge> edges = tree_edges(pipeline, router.team_size());
  if (edges.empty()) return after;
  const SegmentCost cost = segment_cost(costing, pipeline);
  const double messages =
      static_cast<double>(edges.size()) * static_cast<double>(router.copies()) * static_cast<double>(cost.segments);
  check_size(messages, messages);
  WiredPlan wired(overheads, pipeline.lanes > 0);
  for (Count copy = 0; copy < router.copies(); ++copy) {
    // For each tree and rank: its incoming edges, each with the arrival of every segment.
    std::map<std::pair<int, int>, std::vector<Plan::After>> arrivals;
    for (const TreeEdge& edge : edges) {
      const Path& path = router.route(copy, edge.from, edge.to, pipeline.action, pipeline.lanes > 0);
      const Route route = wired.route(path);
      const Duration latency = overheads.latency(path.hops, cost.per_tree, true);
      const Duration before = overheads.blocking() ? latency : cost.gap + cost.adding;
      Plan::After arrived, needs;
      for (std::size_t segment = 0; segment < static_cast<std::size_t>(cost.segments); ++segment) {
        for (const Plan::After& incoming : arrivals[{edge.tree, edge.from}]) needs.push_back(incoming[segment]);
        needs = {wired.plan.transfer(communication("segment"), cost.bytes, route, before, std::move(needs))};
        arrived.push_back(overheads.blocking() ? needs.front()
                                               : wired.plan.delay(communication("in flight"), latency, needs));
      }
      arrivals[{edge.tree, edge.to}].push_back(std::move(arrived));
    }
  }
  return {plan.replay(communication(pipeline.pattern), share(std::move(wired.plan)), 1, std::move(after))};
}

}  // namespace

Plan exhaustive_plan(const Costing& costing) {
  Plan plan;
  Plan::After after{plan.delay(communication("launch", "library overhead"), costing.overheads.launch())};
  for (const Phase& phase : costing.schedule) {
    after = std::visit([&](const auto& any) { return unfold(costing, any, plan, std::move(after)); }, phase);
  }
  return plan;
}

}  // namespace epochcast::models
