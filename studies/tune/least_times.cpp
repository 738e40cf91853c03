#include "studies/tune/least_times.hpp"

#include <algorithm>

#include "models/lowering/lowering.hpp"
#include "models/run/data_tasks.hpp"
#include "models/training/step.hpp"

namespace epochcast::studies {
namespace {

/// No plan ends before its longest activity would, with every resource to itself.
Seconds longest_alone(const JobGraph& graph, const Scenario& job, const Allocation& allocation,
                      const Calibration& calibration) {
  Notes unused;
  JobMachine machine(job.platform, allocation, calibration, unused);
  const PlanRef plan = lower(graph, machine).plan;
  Seconds longest;
  for (const Plan::Activity& activity : plan->activities()) {
    longest = std::max(longest, activity.waiting());
    for (const auto& [resource, weight] : activity.route) {
      longest =
          std::max(longest, Bytes(activity.amount.value()) * weight / plan->resources()[resource].capacity.plain());
    }
  }
  return longest;
}

}  // namespace

Seconds least_load(const Scenario& job, Bytes memory, const Calibration& calibration, std::uint64_t seed) {
  if (!job.loads_data()) return {};
  Notes unused;
  const DataSpec usual = locate_data(job, memory, unused);
  const auto load_from = [&](const DataSpec& data) {
    return longest_alone(input_pipeline(job, data, RunTerms(job, calibration), data.cached_share).graph(), job,
                         training_allocation(job, {.seed = seed}), calibration);
  };
  Seconds least = load_from(usual);
  for (const DataSpec& rival : rival_places(job, usual)) least = std::min(least, load_from(rival));
  return least;
}

Seconds least_staging(const Scenario& job, Bytes memory, const Calibration& calibration, std::uint64_t seed) {
  if (!job.loads_data()) return {};
  Notes unused;
  const DataSpec data = locate_data(job, memory, unused);
  // Among any rivals is a place that needs no copy.
  if (!data.timed || !rival_places(job, data).empty()) return {};
  return longest_alone(staging_graph(job, data, RunTerms(job, calibration)), job, staging_allocation(job, seed),
                       calibration);
}

}  // namespace epochcast::studies
