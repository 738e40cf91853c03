#include "core/engine/timeline.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "core/engine/client.hpp"
#include "core/engine/plan_job.hpp"
#include "core/engine/wire.hpp"
#include "core/errors.hpp"

namespace epochcast::core {
namespace {

/// Every distinct plan once, the called before their callers.
struct PlanList {
  std::vector<PlanRef> plans;
  std::vector<WirePlan> wire;
  std::unordered_map<const Plan*, std::int32_t> index;

  std::int32_t add(const PlanRef& plan) {
    if (const auto found = index.find(plan.get()); found != index.end()) return found->second;
    WirePlan numbers;
    for (const Plan::Resource& resource : plan->resources()) numbers.capacities.push_back(resource.capacity.value());
    numbers.activities.reserve(plan->activities().size());
    for (const Plan::Activity& a : plan->activities()) {
      numbers.activities.push_back({a.delay.value(), a.bytes.value(), a.repeats.value(), a.called ? add(a.called) : -1,
                                    a.replayed, a.after, a.route});
    }
    plans.push_back(plan);
    wire.push_back(std::move(numbers));
    return index[plan.get()] = static_cast<std::int32_t>(plans.size() - 1);
  }
};

/// The seconds that each resource would need for all that crosses it.
std::vector<double> busy_seconds(const Plan& plan) {
  std::vector<double> busy(plan.resources().size());
  for (const Plan::Activity& activity : plan.activities()) {
    for (const Use use : activity.route) {
      busy[use.resource] += use.weight * activity.bytes.value() / plan.resources()[use.resource].capacity.value();
    }
  }
  return busy;
}

void book(Timeline& timeline, const Duration& time, const std::string& category, const std::string& limit) {
  timeline.makespan += time;
  if (time.value() <= 0) return;
  timeline.by_category[category] += time.plain();
  timeline.by_limit[limit.empty() ? category : limit] += time.plain();
}

void book_activity(Timeline& timeline, ActivityId id, const std::vector<double>& busy) {
  const Plan::Activity& activity = timeline.plan->activities()[id];
  const Label& label = activity.label;
  const Seconds rest = timeline.spans[id].finish - timeline.spans[id].start - activity.delay.plain();
  book(timeline, activity.delay, label.category, label.limit);
  if (const Timeline* inner = timeline.calls[id].get(); inner != nullptr && inner->makespan.value() > 0) {
    const Traced repeats = activity.replayed ? Traced(rest / inner->makespan.plain()) : activity.repeats;
    const double times = repeats.value();
    timeline.makespan += inner->makespan * repeats;
    for (const auto& [category, time] : inner->by_category) {
      timeline.by_category[label.category.empty() ? category : label.category] += time * times;
    }
    for (const auto& [limit, time] : inner->by_limit) timeline.by_limit[limit] += time * times;
  } else if (!activity.route.empty() && activity.bytes.value() > 0 && rest.value() > 0) {
    // Of resources that are equally busy, the first on the route is blamed.
    ResourceId busiest = activity.route.front().resource;
    for (const Use use : activity.route) {
      if (busy[use.resource] > busy[busiest] * (1 + 1e-9)) busiest = use.resource;
    }
    const Plan::Resource& resource = timeline.plan->resources()[busiest];
    const Duration alone = activity.bytes / resource.capacity;
    book(timeline, alone * (rest / alone.plain()), label.category, resource.name);
  }
}

void follow_critical_path(Timeline& timeline) {
  const std::vector<double> busy = busy_seconds(*timeline.plan);
  const auto ends_sooner = [&](ActivityId a, ActivityId b) {
    return timeline.spans[a].finish < timeline.spans[b].finish;
  };
  Plan::After all(timeline.spans.size());
  std::iota(all.begin(), all.end(), 0);
  for (const Plan::After* candidates = &all; !candidates->empty();) {
    const ActivityId latest = *std::max_element(candidates->begin(), candidates->end(), ends_sooner);
    book_activity(timeline, latest, busy);
    candidates = &timeline.plan->activities()[latest].after;
  }
}

}  // namespace

std::string Timeline::bottleneck() const {
  const auto largest = std::max_element(by_limit.begin(), by_limit.end(),
                                        [](const auto& a, const auto& b) { return a.second < b.second; });
  return largest == by_limit.end() ? "none" : largest->first;
}

std::vector<Timeline> simulate(std::span<const PlanRef> plans) {
  if (plans.empty()) return {};
  PlanList list;
  for (const PlanRef& plan : plans) list.add(plan);
  const auto spans = unpack<WireSpans>(run_job(kPlanJob, pack(list.wire)));

  std::vector<std::shared_ptr<const Timeline>> timelines;
  for (std::size_t p = 0; p < list.plans.size(); ++p) {
    Timeline timeline{list.plans[p]};
    const std::vector<WirePlan::Activity>& activities = list.wire[p].activities;
    if (spans[p].size() != 2 * activities.size()) throw EngineError("the simulation of a plan came to a deadlock");
    for (std::size_t id = 0; id < activities.size(); ++id) {
      timeline.spans.push_back({Seconds(spans[p][2 * id]), Seconds(spans[p][2 * id + 1])});
      timeline.calls.push_back(activities[id].called < 0 ? nullptr : timelines[activities[id].called]);
    }
    follow_critical_path(timeline);
    timelines.push_back(std::make_shared<const Timeline>(std::move(timeline)));
  }
  std::vector<Timeline> results;
  results.reserve(plans.size());
  for (const PlanRef& plan : plans) results.push_back(*timelines[list.index.at(plan.get())]);
  return results;
}

Timeline simulate(const PlanRef& plan) { return std::move(simulate(std::span(&plan, 1)).front()); }

}  // namespace epochcast::core
