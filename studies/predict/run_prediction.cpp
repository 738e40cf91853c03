#include "studies/predict/run_prediction.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "models/failures/job_failures.hpp"
#include "models/parallel/divided_model.hpp"
#include "models/parameters/calibrated_runs.hpp"
#include "models/transformer/transformer.hpp"
#include "models/transformer/transformer_terms.hpp"
#include "studies/formats/default_batch.hpp"
#include "studies/formats/inert_fields.hpp"
#include "studies/formats/scenario_format.hpp"
#include "studies/formats/workload_format.hpp"
#include "studies/predict/async_intervals.hpp"
#include "studies/predict/failure_report.hpp"
#include "studies/predict/memory_advice.hpp"
#include "studies/predict/power_report.hpp"

namespace epochcast::studies {
namespace {

/// Gives each part the error that the fit leaves unexplained on rows held out, as a factor of 1 with a slope. It
/// includes the spread from run to run. Variants of one machine and stack share it, so it cancels in their ratio.
void add_model_error(RunTimes& run, const Scenario& scenario, const Calibration& calibration) {
  const GivenTimes& given = scenario.given;
  const bool new_machine = !has_calibrated_run(calibration, "platform", scenario.platform.calibrated_as);
  const Platform& platform = scenario.platform;
  const auto error_of_size = [&](std::string_view field, double sd) {
    const std::string name =
        fmt::format("runs.error.{}.{}.{}.{}", platform.nameless ? platform.calibrated_as : platform.name,
                    platform.node.device.name, scenario.stack.name, field);
    return Traced(1, {{&Parameter::named(name, sd), 1}});
  };
  const OwnJob* own =
      scenario.own_job && scenario.own_job->measured_on == OwnJob::Where::kThisMachine ? &*scenario.own_job : nullptr;
  const auto size_of_error = [&](std::string_view field, double fallback, double least) {
    const double sd =
        std::max({calibration.residual_sd("runs", field, fallback), least,
                  new_machine ? calibration.residual_sd("runs", residual_key(field, kNewMachine), 0) : 0});
    // Only the step has a trend whose doubt grows with the distance, so the rest keep half of the usual error.
    const bool measured = own != nullptr && own->other_noise.contains(field);
    return measured ? std::max(own->other_noise.find(field)->second, sd / 2) : sd;
  };
  const auto error = [&](std::string_view field, double fallback, double least = 0) {
    return error_of_size(field, size_of_error(field, fallback, least));
  };
  if (!given.train_epoch) {
    // Where a family's steps were timed, they say how far its steps stray. Whole epochs say it of the rest, but there
    // the doubt of the parameters hides the model's own error, which is what remains at a new scale of a known job.
    constexpr double kLeastEpochSd = 0.07;
    const std::string of_family = residual_key("step_s", scenario.stack.family);
    const bool timed = calibration.residual_sd("runs", of_family, 0) > 0;
    // The model's error on the user's own job is in the doubt of its trend, which leaves the spread from run to run.
    const Traced step = own != nullptr && own->noise > 0 ? error_of_size("own_runs", own->noise)
                        : timed                          ? error(of_family, 0)
                                                         : error("train_epoch_s", 0.1, kLeastEpochSd);
    run.step.time = run.step.time * step;
    run.train_epoch = run.train_epoch * step;
  }
  if (!given.eval) run.eval = run.eval * error("eval_s", 0.25);
  if (!given.staging) run.staging = run.staging * error("staging_s", 0.4);
  run.warm_up = run.warm_up * error("warm_up_s", 0.6);
  run.between_epochs = run.between_epochs * error("between_epochs_s", 1);
  if (!run.epochs_stated) {
    // How quickly a code converges does not depend on the machine, so all machines that run it share this error.
    const std::string name = fmt::format("runs.error.{}.{}.epochs", scenario.workload->name, scenario.stack.name);
    run.epochs *= Traced(1, {{&Parameter::named(name, 1), size_of_error("epochs", 0.15, 0)}});
  }
  if (run.slowest_instance.value() > 1) run.slowest_instance *= error("instance_spread", 0.15);
}

/// The same for a transformer's step. A family that the fit has not seen may stray as far as any that it has.
void add_transformer_error(RunTimes& run, const Scenario& scenario, const Calibration& calibration) {
  constexpr double kUnfittedSd = 0.15;
  if (scenario.given.train_epoch) return;
  const double of_any = calibration.residual_sd("transformers", "step_s", kUnfittedSd);
  const double sd = calibration.residual_sd("transformers", residual_key("step_s", scenario.stack.family), of_any);
  const Platform& platform = scenario.platform;
  const std::string name =
      fmt::format("transformers.error.{}.{}.{}", platform.nameless ? platform.calibrated_as : platform.name,
                  platform.node.device.name, scenario.stack.name);
  const Traced error(1, {{&Parameter::named(name, sd), 1}});
  run.step.time = run.step.time * error;
  run.train_epoch = run.train_epoch * error;
}

void warn_of_new_transformer_run(const Scenario& scenario, const Calibration& calibration, Notes& notes) {
  const Device& device = scenario.platform.node.device;
  std::vector<std::string> novel;
  if (!has_transformer_run(calibration, device.borrowed ? "borrower" : "device",
                           device.borrowed ? device.name : device.calibrated_as))
    novel.push_back("the device " + device.name);
  if (!has_transformer_run(calibration, "stack", scenario.stack.name))
    novel.push_back("the stack " + scenario.stack.name);
  if (!novel.empty())
    notes.warn(
        fmt::format("no calibrated run of a transformer has {}, so the intervals are wider", fmt::join(novel, " or ")));
}

/// Refuses a job in stages that does not fit, or with `check_memory` off warns of it.
void check_fullest_device(RunPrediction& job, bool reported) {
  const Scenario& scenario = job.scenario;
  if (!scenario.runs_in_stages() || (!scenario.check_memory && !reported)) return;
  if (scenario_memory(scenario).total() <= scenario.platform.node.device.memory) return;
  const std::string advice = memory_advice(job.stated, scenario, job.calibration);
  if (scenario.check_memory) scenario.source.fail("memory", advice);
  job.notes.warn(advice);
}

void warn_of_novelty(const Scenario& scenario, const Calibration& calibration, Notes& notes) {
  const Device& device = scenario.platform.node.device;
  std::vector<std::string> novel;
  const auto check = [&](std::string_view level, const std::string& name) {
    if (!has_calibrated_run(calibration, level, name)) novel.push_back(fmt::format("the {} {}", level, name));
  };
  check("platform", scenario.platform.calibrated_as);
  device.borrowed && !has_calibrated_run(calibration, "borrower", device.name)
      ? novel.push_back("the device " + device.name)
      : check("device", device.calibrated_as);
  check("workload", scenario.calibrated_as);
  check("stack", scenario.stack.name);
  if (!novel.empty())
    notes.warn(fmt::format("no calibrated run has {}, so the intervals are wider", fmt::join(novel, " or ")));
}

void warn_of_unexplained(double factor, Notes& notes) {
  constexpr double kNoticeable = 0.05;
  if (std::abs(factor - 1) < kNoticeable) return;
  notes.warn(
      fmt::format("the step is {:.0f}% {} than simulated, to follow a trend in your runs that the model cannot "
                  "explain; the report of `calibrate` says what might",
                  100 * std::abs(factor - 1), factor > 1 ? "longer" : "shorter"));
}

void check_failures(RunPrediction& job) {
  const RunTimes& run = job.run;
  const bool has_length = job.scenario.has_data_set();
  if (run.interruptions) {
    refuse_hopeless_job(*run.interruptions, has_length ? run.undisturbed_time().plain() : run.interruptions->every,
                        job.scenario);
  } else if (has_length && !job.stated.has("failures")) {
    warn_of_likely_failure(job.scenario, run.time_to_train().plain(), job.calibration, job.notes);
  }
}

PendingRunPrediction plan_as_stated(const Input& scenario, const Calibration& calibration,
                                    const PredictOptions& options, Notes notes) {
  const auto state = std::make_shared<RunPrediction>(RunPrediction{.stated = scenario, .calibration = calibration});
  state->notes = std::move(notes);
  state->scenario = parse_scenario(scenario, state->calibration, state->notes);
  if (options.report) warn_of_inert_fields(scenario, state->scenario, state->notes);
  if (options.report) check_power_cap(state->scenario, state->calibration, state->notes);
  check_fullest_device(*state, options.report);
  PendingRun pending = plan_run(state->scenario, state->calibration, options.simulation, state->notes);
  return {std::move(pending.plans),
          [state, options, finish = std::move(pending.finish)](std::span<const Timeline> timelines) {
            const Scenario& job = state->scenario;
            state->run = finish(timelines);
            state->notes.add(state->run.notes);
            // Draws and fits may pass through hopeless rates, which are not the user's.
            if (options.report) check_failures(*state);
            const Count nodes = job.nodes_with_servers();
            // Without a data set no cost is reported, and so none of its defaults.
            Notes unreported;
            state->bill = economy(job.prices, job.platform.node, nodes * job.layout.instances,
                                  job.has_data_set() ? state->notes : unreported);
            state->power = RunPower(job, state->calibration, state->notes);
            if (options.intervals && !job.stack.ideal) state->power_error = power_error(job, state->calibration);
            if (options.intervals && !job.stack.ideal && job.workload->transformer) {
              add_transformer_error(state->run, job, state->calibration);
              warn_of_new_transformer_run(job, state->calibration, state->notes);
            } else if (options.intervals && !job.stack.ideal) {
              add_model_error(state->run, job, state->calibration);
              add_doubt_of_locking(state->run, job);
              warn_of_novelty(job, state->calibration, state->notes);
              warn_of_unexplained(state->run.unexplained, state->notes);
            }
            return std::move(*state);
          }};
}

}  // namespace

Duration RunPrediction::held_time() const {
  return run.data.timed ? run.time_to_train() : run.time_to_train() + run.staging;
}

std::map<std::string, Traced> RunPrediction::figures() const {
  const Duration time = run.time_to_train();
  const Duration held = held_time();
  const Energy energy = power.site_mean(run) * power_error * held;
  std::map<std::string, Traced> all{{"step_s", run.step.time.amount()},
                                    {"train_epoch_s", run.train_epoch.amount()},
                                    {"eval_s", run.eval.amount()},
                                    {"staging_s", run.staging.amount()},
                                    {"epochs", run.epochs},
                                    {"time_to_train_s", time.amount()},
                                    {"time_to_accuracy_s", run.time_to_accuracy().amount()},
                                    {"models_per_min", Seconds(60) * scenario.layout.instances / time},
                                    {"energy_j", energy.amount()},
                                    {"cost", bill.cost(held, energy)},
                                    {"samples_per_s", (run.step.samples / run.step.time).amount()},
                                    {"warm_up_s", run.warm_up.amount()},
                                    {"between_epochs_s", run.between_epochs.amount()},
                                    {"epochs_cv", run.epochs_cv},
                                    {"instance_spread", time / run.mean_run()}};
  if (run.interruptions) add_failure_figures(*this, all);
  all["node_power_w"] = (power.training(run).total() * power_error).amount();
  all["memory_bytes"] = run.memory.total().value();
  if (const Transformer* model = scenario.workload->transformer.get()) {
    const auto tokens_per_s = run.step.samples * static_cast<double>(scenario.sequence_length) / run.step.time;
    const FlopRate peak = scenario.platform.node.device.peak(scenario.precision) * scenario.layout.ranks();
    all.insert({{"tokens_per_s", tokens_per_s.amount()},
                {"mfu", tokens_per_s * flops_per_token(*model, scenario.sequence_length) / peak}});
  }
  if (const std::optional<AsyncStep>& workers = run.step.asynchronous) {
    all.insert({{"minibatch", run.step.samples},
                {"staleness", workers->staleness},
                {"pass_s", workers->pass.amount()},
                {"pass_cv", workers->pass_cv},
                {"update_sd_s", workers->update_sd.amount()}});
  }
  return all;
}

std::string_view domain_of_run(const Input& scenario) {
  const std::optional<Input> workload = scenario.find("workload");
  return workload && load_workload(*workload)->workload.transformer ? "transformers" : "runs";
}

PendingRunPrediction plan_run_prediction(const Input& scenario, const Calibration& calibration,
                                         const PredictOptions& options) {
  try {
    return plan_as_stated(scenario, calibration, options, {});
  } catch (const InputError&) {
    // Nearly every default batch fits, so only a refused job is looked into.
    Notes notes;
    const std::optional<Input> smaller = with_batch_that_fits(scenario, calibration, notes);
    if (!smaller) throw;
    return plan_as_stated(*smaller, calibration, options, std::move(notes));
  }
}

}  // namespace epochcast::studies
