#include "models/run/whole_run.hpp"

#include <algorithm>
#include <cmath>

#include "models/run/convergence.hpp"
#include "models/run/data_plans.hpp"
#include "models/training/synchronous_step.hpp"

namespace epochcast::models {
namespace {

PlanRef plan_eval_pass(const StepContext& context, const RunTerms& terms, const Duration& decoding) {
  const DeviceWork& device = context.device;
  const Traced cost = context.scenario.workload_defaults.eval_cost * terms.value(run_term::kEvalPass);
  Plan plan;
  const ActivityId forward = plan.delay({"evaluate", "evaluation", std::string(name_of(device.limit))},
                                        (device.forward + device.host / 2) * cost + decoding);
  plan.call({"halo exchanges", "evaluation"}, pass_exchanges(context, false), 1, {forward});
  return share(std::move(plan));
}

/// The timelines that follow the step's own.
struct Pieces {
  const Timeline &batch, &cold_batch, &eval_pass, &staging;
};

/// Some work, and the loading of its batch.
Duration fed_with(const Duration& work, const Timeline& batch, const RunTerms& terms) {
  const Traced odds = terms.overhead(run_term::kUnhiddenInput);
  const Duration unhidden = batch.makespan * (odds / (1 + odds));
  return unhidden + pipelined({work, batch.makespan - unhidden}, terms.ideal());
}

void add_input(StepTime& step, const Pieces& pieces, const Duration& decoding, const RunTerms& terms) {
  if (step.includes_input) return;
  const Duration fed = fed_with(step.time + decoding, pieces.batch, terms);
  step.parts.push_back(
      {"input", (fed - step.time).plain(), decoding > pieces.batch.makespan ? "decoding" : pieces.batch.bottleneck()});
  step.time = fed;
}

void add_evaluation(RunTimes& run, const Scenario& scenario, const RunTerms& terms, const Pieces& pieces) {
  const Layout& layout = scenario.layout;
  run.evals_per_epoch = scenario.evals_per_epoch;
  run.concurrent_eval = layout.eval_devices > 0;
  if (scenario.eval_samples == 0) return;
  const Count replicas =
      run.concurrent_eval ? std::max<Count>(1, layout.eval_devices / layout.model_parallel) : layout.replicas();
  // The replica with the most samples sets the time, and its last batch may be short.
  const double passes = std::ceil(static_cast<double>(scenario.eval_samples) / static_cast<double>(replicas)) /
                        static_cast<double>(layout.local_batch);
  run.eval = passes * fed_with(pieces.eval_pass.makespan, pieces.batch, terms) + terms.overhead(run_term::kEvalSetUp);
  run.eval_limit = (pieces.batch.makespan > pieces.eval_pass.makespan ? pieces.batch : pieces.eval_pass).bottleneck();
}

/// While a cache fills, each pass over the data waits for the file system.
Duration cold_start(const RunTimes& run, const Scenario& scenario, const Pieces& pieces, bool ideal) {
  if (!run.data.cached() || run.step.includes_input) return {};
  const double batches =
      run.data.samples_per_node / static_cast<double>(scenario.layout.local_batch * scenario.layout.ranks_per_node());
  const Duration steady = run.train_epoch + run.eval;
  return pipelined({steady, batches * pieces.cold_batch.makespan}, ideal) - steady;
}

void apply_given(RunTimes& run, const GivenTimes& given) {
  if (given.train_epoch) run.rescale_to(*given.train_epoch);
  if (given.eval) run.eval = *given.eval;
  if (given.staging) run.staging = *given.staging;
}

}  // namespace

void RunTimes::rescale_to(Seconds epoch) {
  const Traced scale = epoch / train_epoch;
  train_epoch = epoch;
  step.time = step.time * scale;
  for (TimePart& part : step.parts) part.time = part.time * scale.value();
  eval = eval * scale;
}

Duration RunTimes::evaluation(const Traced& run_epochs) const {
  const Duration each_epoch = eval * evals_per_epoch;
  if (!concurrent_eval) return each_epoch * run_epochs;
  // Training waits only if evaluation falls behind, and for the last evaluation.
  return std::max(Duration(), each_epoch - train_epoch) * max(run_epochs - 1, 0) + eval;
}

Duration RunTimes::run(const Traced& run_epochs) const {
  return (data.timed ? staging : Duration()) + warm_up + (train_epoch + between_epochs) * run_epochs +
         evaluation(run_epochs);
}

std::vector<TimePart> RunTimes::parts() const {
  const auto slowest = std::max_element(step.parts.begin(), step.parts.end(),
                                        [](const auto& a, const auto& b) { return a.time < b.time; });
  return {{"staging", data.timed ? staging.plain() : Seconds(), staging_limit},
          {"warm_up", warm_up.plain(), data.cached() ? "start-up, and filling the cache" : "start-up"},
          {"training", train_epoch.plain() * epochs.value(), slowest->limit},
          {"evaluation", evaluation(epochs).plain(), eval_limit},
          {"between_epochs", between_epochs.plain() * epochs.value(), "the framework"},
          {"slowest_instance", (time_to_train() - mean_run()).plain(), "convergence"}};
}

PendingRun plan_run(const Scenario& scenario, const Calibration& calibration, const SimulationOptions& options,
                    Notes& notes) {
  const RunTerms terms(scenario, calibration);
  const DeviceWork device = device_work(scenario, calibration);
  const DataSpec data = locate_data(scenario, device.work.memory, notes);
  const DataPlans flows = plan_data(scenario, data, terms);
  Communicator communicator = job_communicator(scenario, calibration, options, notes);
  const StepContext context{scenario, device, calibration, communicator, flows.batch, options, notes};
  PendingStep step = plan_step(context);

  PendingRun pending{step.plans};
  pending.plans.insert(pending.plans.end(),
                       {flows.batch, flows.cold_batch, plan_eval_pass(context, terms, flows.decoding), flows.staging});
  pending.finish = [&scenario, &notes, terms, data, decoding = flows.decoding,
                    step = std::move(step)](std::span<const Timeline> all) {
    const std::span<const Timeline> rest = all.subspan(step.plans.size());
    const Pieces pieces{rest[0], rest[1], rest[2], rest[3]};
    RunTimes run{.step = step.finish(all.first(step.plans.size())), .data = data};
    add_input(run.step, pieces, decoding, terms);
    if (run.step.time.value() <= 0) scenario.source.fail("workload", "its step takes no time at all");
    run.train_epoch = run.step.time * (scenario.samples_per_epoch / run.step.samples);
    add_evaluation(run, scenario, terms, pieces);
    run.between_epochs = terms.overhead(run_term::kBetweenEpochs);
    run.staging = pieces.staging.makespan;
    run.staging_limit = pieces.staging.bottleneck();
    apply_given(run, scenario.given);
    run.warm_up = terms.overhead(run_term::kWarmUp) + cold_start(run, scenario, pieces, terms.ideal());

    const double batch = run.step.samples.value() * static_cast<double>(scenario.layout.grad_accumulation);
    const Convergence needed = convergence(scenario, batch, terms.calibration(), notes);
    run.epochs = needed.epochs;
    run.epochs_cv = needed.cv;
    run.epochs_stated = needed.stated;
    run.slowest_instance = needed.slowest_of(scenario.layout.instances, scenario.pruned_instances);
    return run;
  };
  return pending;
}

}  // namespace epochcast::models
