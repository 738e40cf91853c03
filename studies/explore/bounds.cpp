#include "studies/explore/bounds.hpp"

#include <algorithm>

#include "models/lowering/lowering.hpp"
#include "models/run/convergence.hpp"
#include "models/run/data_tasks.hpp"
#include "models/run/economy.hpp"
#include "studies/formats/scenario_format.hpp"
#include "studies/predict/program_prediction.hpp"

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

Bounds bounds_of(const Input& scenario, const Calibration& calibration, std::uint64_t seed) {
  if (runs_program(scenario)) return {};
  Notes unused;
  const Calibration plain = calibration.tracing("");
  const Scenario job = parse_scenario(scenario, plain, unused);
  const Layout& layout = job.layout;
  Bounds bounds;
  bounds.exact = {{"nodes", layout.nodes},
                  {"devices", layout.devices},
                  {"instances", layout.instances},
                  {"total_nodes", layout.nodes * layout.instances},
                  {"local_batch", layout.local_batch},
                  {"global_batch", layout.global_batch()},
                  {"model_parallel", layout.model_parallel}};
  const Count nodes = layout.nodes + job.sync.server_nodes(layout.training_nodes());
  const Economy bill = economy(job.prices, job.platform.node, nodes * layout.instances, unused);
  if (bill.purchase_price > 0) bounds.exact["purchase_price"] = bill.purchase_price;
  // An asynchronous run may take only the quickest passes, and `slow_ranks` may hold quicker devices.
  if (job.sync.asynchronous() || scenario.has("slow_ranks") || scenario.has("given")) return bounds;

  const DeviceWork device = device_work(job, plain);
  constexpr double kRounding = 1 - 1e-6;
  const DataSpec data = locate_data(job, device.work.memory, unused);
  const RunTerms terms(job, plain);
  const Seconds load = longest_alone(input_pipeline(job, data, terms, data.cached_share).graph(), job,
                                     training_allocation(job, {.seed = seed}), plain);
  const Seconds step =
      std::max((device.pass() + device.host).plain(), load) * unexplained_factor(job, plain).value() * kRounding;
  if (step.value() <= 0) return bounds;
  const auto update = static_cast<double>(layout.global_batch() * layout.grad_accumulation);
  const Seconds epoch = step * job.steps_per_epoch();
  const Seconds staging =
      data.timed ? longest_alone(staging_graph(job, data, terms), job, staging_allocation(job, seed), plain) * kRounding
                 : Seconds();
  const Seconds run = staging + epoch * convergence(job, update, plain, unused).epochs.value();
  bounds.least = {{"step_s", step.value()},
                  {"train_epoch_s", epoch.value()},
                  {"time_to_train_s", run.value()},
                  {"energy_j", (bill.power * run).value()},
                  {"cost", bill.cost_per_hour * (run / Seconds(3600))}};
  for (const auto& [field, least] : std::map(bounds.least)) bounds.least["intervals." + field + ".1"] = least;
  bounds.most = {{"samples_per_s", (layout.global_batch() / step).value()},
                 {"models_per_min", Seconds(60) * layout.instances / run}};
  return bounds;
}

}  // namespace epochcast::studies
