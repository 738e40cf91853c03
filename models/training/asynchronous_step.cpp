#include "models/training/asynchronous_step.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "models/async/async_allreduce.hpp"
#include "models/async/parameter_server.hpp"
#include "models/async/report.hpp"
#include "models/async/update_terms.hpp"
#include "models/training/push_pull.hpp"
#include "models/training/stragglers.hpp"

namespace epochcast::models {
namespace {

constexpr Count kMostAsyncWorkers = 200'000;
/// The most rounds in a pass, and passes in a round, that `async-allreduce` simulates.
constexpr double kWidestRoundRatio = 1e5;

/// The stages of an asynchronous job, but for loading and the network.
struct AsyncCosts {
  AsyncWorkers workers;  ///< Without `load`.
  Duration pass, update;
  Traced pass_cv, update_cv, network_slowdown;
  Bytes sent;
  Seconds sweep;  ///< A host's time to read or write the weights once.
  std::string limit;
};

void check_asynchronous(const Scenario& scenario) {
  const Layout& layout = scenario.layout;
  for (const auto& [key, value] : {std::pair{"model_parallel", layout.model_parallel},
                                   {"batchnorm_group", layout.batchnorm_group},
                                   {"grad_accumulation", layout.grad_accumulation}}) {
    if (value > 1)
      scenario.source.fail(key, "must be 1 in asynchronous training, where each device is a worker of its own");
  }
  if (layout.ranks() > kMostAsyncWorkers) {
    scenario.source.fail("nodes", fmt::format("{} asynchronous workers are more than the limit of {}", layout.ranks(),
                                              kMostAsyncWorkers));
  }
  if (const Count wanted = scenario.sync.policy.wait_for; wanted > layout.ranks()) {
    scenario.sync.source.fail("wait_for", fmt::format("{} is more than the {} workers", wanted, layout.ranks()));
  }
}

AsyncCosts async_costs(const StepContext& context) {
  constexpr Bandwidth kUsualHostMemory{30e9};
  const Scenario& scenario = context.scenario;
  const DeviceWork& device = context.device;
  const Node& node = scenario.platform.node;
  const UpdateTerms terms(context.calibration, scenario.stack.name, scenario.stack.ideal);
  AsyncCosts costs{.pass = terms.pass(device.pass() + device.host, scenario.layout.local_batch),
                   .update_cv = terms.update_cv(),
                   .network_slowdown = terms.network_slowdown(),
                   .sent = device.gradient() * scenario.sync.gradient_scale,
                   .limit = std::string(name_of(device.limit))};
  if (costs.pass.value() <= 0) scenario.source.fail("workload", "its pass takes no time at all");

  // Hosts sum and update, not devices.
  const bool on_device = node.device.kind == "cpu";
  const Bandwidth usual = scenario.stack.ideal ? kUnlimited
                          : on_device          ? node.device.memory_bandwidth
                                               : kUsualHostMemory;
  const Bandwidth memory = scenario.sync.host_memory_bandwidth.value_or(usual);
  const bool rescaled = memory < kUnlimited && !device.work.optimizer_stated;
  if (rescaled && !scenario.sync.host_memory_bandwidth) {
    context.notes.defaulted("sync.host_memory_bandwidth", to_text(memory) + ": for sums and updates on the host");
  }
  costs.sweep = device.gradient() / memory;
  const Count shards = std::max<Count>(1, scenario.sync.server_nodes(scenario.layout.nodes));
  costs.update = terms.update(device.work.optimizer * (rescaled ? node.device.memory_bandwidth / memory : 1)) / shards;

  Jitter jitter = scenario_jitter(context, costs.pass, terms.pass_cv());
  costs.pass_cv = jitter.cv;
  if (scenario.jitter.distribution) {
    costs.pass_cv = jitter.law.sd();
  } else {
    jitter.law = Distribution::shifted_lognormal(jitter.cv.value(), terms.fixed_share().value());
  }
  costs.workers = {.groups = jitter.draws(),
                   .law = std::move(jitter.law),
                   .pass = costs.pass.plain(),
                   .copy = on_device ? Seconds() : costs.sent / node.host_bandwidth,
                   .seed = context.options.seed,
                   .settling = scenario.sync.settling};
  return costs;
}

PlanRef plan_worker_cycle(const AsyncCosts& costs, const PlanRef& input) {
  Plan plan;
  Plan::After last{plan.delay({"copy the weights in", "copies", "host link"}, costs.workers.copy)};
  last = {plan.call({"load", "input"}, input, 1, last)};
  last = {plan.delay({"forward and backward", "compute", costs.limit}, costs.pass, last)};
  plan.delay({"copy the gradient out", "copies", "host link"}, costs.workers.copy, last);
  return share(std::move(plan));
}

/// 1, with the slopes of the logarithm of `x`.
Traced relative(const Traced& x) { return x.value() > 0 ? x / x.value() : 1; }

double share_of(const AsyncOutcome& outcome, WorkerStage stage) {
  return std::max(0.0, outcome.shares[static_cast<std::size_t>(stage)]);
}

/// A step's parts are its time, divided as a worker's is.
StepTime async_step_time(const AsyncOutcome& outcome, const AsyncCosts& costs, const Duration& load,
                         const Timeline& input, const Scenario& scenario, Notes& notes) {
  const Seconds step(outcome.step.value);
  const Duration busy = load + costs.pass;
  const Seconds passing = step * share_of(outcome, WorkerStage::kPass);
  StepTime result{
      .time = step, .samples = outcome.gradients.mean.value * scenario.layout.local_batch, .includes_input = true};
  result.parts = {{"compute", passing * (costs.pass.plain() / busy.plain()), costs.limit},
                  {"input", passing * (load.plain() / busy.plain()), input.bottleneck()},
                  {"copies", step * share_of(outcome, WorkerStage::kCopy), "the host link and its locks"}};
  result.fields = report_async(outcome, scenario.layout.local_batch, costs.workers.settling, notes);
  const Duration cycle = busy + 2 * costs.workers.copy;
  result.figures = {{"pass_s", cycle.amount()},
                    {"pass_cv", costs.pass_cv * (costs.pass / cycle)},
                    {"update_sd_s", (costs.update * costs.update_cv).amount()}};
  return result;
}

PendingStep plan_async_allreduce(const StepContext& context, const AsyncCosts& costs) {
  const Scenario& scenario = context.scenario;
  const CollectivePlan collective =
      costs.sent.value() > 0
          ? context.communicator.plan({CollectiveOp::kAllreduce, costs.sent, scenario.sync.algorithm})
          : CollectivePlan{share({}), "none"};
  return {{plan_worker_cycle(costs, context.input), context.input, collective.plan},
          [&scenario, &notes = context.notes, costs,
           algorithm = collective.algorithm](std::span<const Timeline> timelines) {
            const Duration& load = timelines[1].makespan;
            const Duration allreduce = timelines[2].makespan * costs.network_slowdown;
            // A sum reads two buffers and writes one, and publishing copies one.
            AsyncAllreduce run{costs.workers,        scenario.layout.ranks_per_node(),
                               3 * costs.sweep,      allreduce.plain(),
                               costs.update.plain(), {Distribution::Kind::kLognormal, costs.update_cv.value()},
                               2 * costs.sweep};
            run.workers.load = load.plain();
            const Jitter updates{run.update_law, costs.update_cv, {{scenario.layout.training_nodes(), 1}}};
            const Duration round = allreduce + costs.update * slowest_factor(updates) + run.publish;
            const Duration cycle = load + costs.pass + 2 * costs.workers.copy;
            if (const double ratio = round.plain() / cycle.plain();
                ratio < 1 / kWidestRoundRatio || ratio > kWidestRoundRatio) {
              scenario.sync.source.fail("method", fmt::format("an update takes {} and a pass {}, but neither may be "
                                                              "over {:.0f} times the other; check the workload's "
                                                              "gradient and optimizer_time",
                                                              to_text(round), to_text(cycle), kWidestRoundRatio));
            }
            const AsyncOutcome outcome = simulate(run);
            StepTime step = async_step_time(outcome, costs, load, timelines[1], scenario, notes);
            step.time = step.time + (round - round.plain());
            step.samples *= relative(step.time / cycle);
            step.fields["algorithm"] = algorithm;
            step.fields["update_thread"] = {
                {"allreduce_s", allreduce.value()},
                {"update_s", costs.update.value()},
                {"sums_and_waits_s", std::max(0.0, (step.time - allreduce - costs.update).value())}};
            return step;
          }};
}

PendingStep plan_parameter_server(const StepContext& context, const AsyncCosts& costs) {
  const Scenario& scenario = context.scenario;
  const Count servers = scenario.sync.server_nodes(scenario.layout.nodes);
  if (scenario.sync.servers == 0) context.notes.defaulted("sync.servers", "1: a node besides the workers'");
  return {
      {plan_worker_cycle(costs, context.input), context.input},
      [&scenario, &notes = context.notes, costs, servers,
       network = job_servers(context, scenario.layout.ranks(), context.options.exhaustive)](
          std::span<const Timeline> timelines) {
        // The next batch is prefetched during the pass.
        const Duration load = std::max(Duration(), timelines[1].makespan - costs.pass);
        ParameterServer run{costs.workers,
                            scenario.sync.policy,
                            network.links,
                            costs.sent / servers * costs.network_slowdown.value(),
                            3 * costs.sweep / servers,
                            costs.update.plain()};
        run.workers.load = load.plain();
        const AsyncOutcome outcome = simulate(run);
        StepTime step = async_step_time(outcome, costs, load, timelines[1], scenario, notes);
        const Seconds time = step.time.plain();
        const double transfers = share_of(outcome, WorkerStage::kTransfer);
        const double serving = share_of(outcome, WorkerStage::kServer);
        const double held = share_of(outcome, WorkerStage::kHeld);
        step.parts.insert(step.parts.end(), {{"communication", time * transfers, network.busiest},
                                             {"server", time * serving, "the servers' sums and updates"},
                                             {"stragglers", time * held, "slower workers"}});

        // A saturated link or server alone sets the pace. Waiting for others grows with everything else.
        constexpr double kSaturated = 0.98;
        const double link_use =
            network.busiest_time.value() * run.shard.value() / scenario.layout.ranks() / outcome.per_gradient.value;
        const double server_use = (run.update + run.sum * (run.policy.wait_for - 1)) / time;
        const double passing = share_of(outcome, WorkerStage::kPass);
        const Traced shared =
            1 + (passing * (relative((load + costs.pass).amount()) - 1) +
                 transfers * (relative(costs.network_slowdown) - 1) + serving * (relative(costs.update.amount()) - 1)) /
                    (1 - held);
        step.time = time * (link_use > kSaturated     ? relative(costs.network_slowdown)
                            : server_use > kSaturated ? relative(costs.update.amount())
                                                      : shared);
        step.fields["servers"] = servers;
        step.fields["server_utilisation"] = {{"link", std::min(1.0, link_use)}, {"update", std::min(1.0, server_use)}};
        return step;
      }};
}

}  // namespace

PendingStep asynchronous_step(const StepContext& context) {
  check_asynchronous(context.scenario);
  const AsyncCosts costs = async_costs(context);
  return context.scenario.sync.method == SyncMethod::kAsyncAllreduce ? plan_async_allreduce(context, costs)
                                                                     : plan_parameter_server(context, costs);
}

}  // namespace epochcast::models
