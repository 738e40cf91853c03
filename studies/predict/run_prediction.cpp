#include "studies/predict/run_prediction.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/interval.hpp"
#include "models/run/economy.hpp"
#include "models/run/whole_run.hpp"
#include "studies/formats/scenario_format.hpp"

namespace epochcast::studies {
namespace {

/// The fields that are printed, in order. All have intervals.
constexpr std::array<std::string_view, 10> kRunFields{"step_s", "train_epoch_s",   "eval_s",         "staging_s",
                                                      "epochs", "time_to_train_s", "models_per_min", "energy_j",
                                                      "cost",   "samples_per_s"};

/// What must outlive the plans.
struct RunState {
  Calibration calibration;
  Notes notes;
  Scenario scenario;
};

/// Gives each part the error that the fit leaves unexplained on rows held out, as a factor of 1 with a slope. It
/// includes the spread from run to run. Variants of one machine and stack share it, so it cancels in their ratio.
void add_model_error(RunTimes& run, const Scenario& scenario, const Calibration& calibration) {
  const GivenTimes& given = scenario.given;
  const auto error = [&](std::string_view field, double fallback) {
    const std::string name = fmt::format("runs.error.{}.{}.{}.{}", scenario.platform.name,
                                         scenario.platform.node.device.name, scenario.stack.name, field);
    return Traced(1, {{&Parameter::named(name, calibration.residual_sd("runs", field, fallback)), 1}});
  };
  if (!given.train_epoch) {
    const Traced step = error("train_epoch_s", 0.1);
    run.step.time = run.step.time * step;
    run.train_epoch = run.train_epoch * step;
  }
  if (!given.eval) run.eval = run.eval * error("eval_s", 0.25);
  if (!given.staging) run.staging = run.staging * error("staging_s", 0.4);
  run.warm_up = run.warm_up * error("warm_up_s", 0.6);
  run.between_epochs = run.between_epochs * error("between_epochs_s", 1);
  if (!run.epochs_stated) run.epochs *= error("epochs", 0.15);
  if (run.slowest_instance.value() > 1) run.slowest_instance *= error("instance_spread", 0.15);
}

std::map<std::string, Traced> run_fields(const RunTimes& run, const Scenario& scenario, const Economy& bill) {
  const Duration time = run.time_to_train();
  // The nodes are held, and draw power, while they stage, whatever the rules count.
  const Duration held = run.data.timed ? time : time + run.staging;
  return {{"step_s", run.step.time.amount()},
          {"train_epoch_s", run.train_epoch.amount()},
          {"eval_s", run.eval.amount()},
          {"staging_s", run.staging.amount()},
          {"epochs", run.epochs},
          {"time_to_train_s", time.amount()},
          {"models_per_min", Seconds(60) * scenario.layout.instances / time},
          {"energy_j", (bill.power * held).amount()},
          {"cost", bill.cost_per_hour * (held / Seconds(3600))},
          {"samples_per_s", (run.step.samples / run.step.time).amount()},
          {"warm_up_s", run.warm_up.amount()},
          {"between_epochs_s", run.between_epochs.amount()},
          {"epochs_cv", run.epochs_cv},
          {"instance_spread", time / run.mean_run()}};
}

Json report_configuration(const Scenario& scenario, const RunTimes& run) {
  const Layout& layout = scenario.layout;
  return {{"platform", scenario.platform.name},
          {"device", scenario.platform.node.device.name},
          {"workload", scenario.workload->name},
          {"stack", scenario.stack.name},
          {"precision", kPrecisionNames[static_cast<std::size_t>(scenario.precision)]},
          {"nodes", layout.nodes},
          {"devices", layout.devices},
          {"instances", layout.instances},
          {"global_batch", layout.global_batch()},
          {"local_batch", layout.local_batch},
          {"model_parallel", layout.model_parallel},
          {"staging", kStagingNames[static_cast<std::size_t>(run.data.staging)]},
          {"staging_timed", run.data.timed},
          {"samples_per_epoch", scenario.samples_per_epoch},
          {"steps_per_epoch", scenario.samples_per_epoch / run.step.samples.value()}};
}

void report_parts(Json& result, const char* whole, const std::vector<TimePart>& parts) {
  Json times = Json::object();
  Json limits = Json::object();
  for (const TimePart& part : parts) {
    times[part.name + "_s"] = part.time.value();
    if (part.time.value() > 0) limits[part.name] = part.limit;
  }
  result["breakdown"][whole] = std::move(times);
  result["limits"][whole] = std::move(limits);
}

void warn_of_novelty(const Scenario& scenario, const Calibration& calibration, Notes& notes) {
  if (scenario.stack.ideal) return;
  const Device& device = scenario.platform.node.device;
  std::vector<std::string> novel;
  const auto check = [&](std::string_view level, const std::string& name) {
    if (!calibration.knows(fmt::format("runs.{}.{}.compute", level, name)))
      novel.push_back(fmt::format("the {} {}", level, name));
  };
  check("platform", scenario.platform.calibrated_as);
  device.borrowed && !calibration.knows(fmt::format("runs.borrower.{}.compute", device.name))
      ? novel.push_back("the device " + device.name)
      : check("device", device.calibrated_as);
  check("workload", scenario.calibrated_as);
  check("stack", scenario.stack.name);
  if (!novel.empty())
    notes.warn(fmt::format("no calibrated run has {}, so the intervals are wider", fmt::join(novel, " or ")));
}

Json report_run(const RunTimes& run, const Answer& answer, const Economy& bill, bool intervals, RunState& state) {
  Json result = report_configuration(state.scenario, run);
  for (const std::string_view field : kRunFields)
    result[std::string(field)] = answer.fields.at(std::string(field)).value();
  result["epochs_sd"] = run.epochs.value() * run.epochs_cv.value();
  if (bill.purchase_price > 0) result["purchase_price"] = bill.purchase_price;
  result.update(run.step.fields);
  const auto longest = std::max_element(run.step.parts.begin(), run.step.parts.end(),
                                        [](const auto& a, const auto& b) { return a.time < b.time; });
  result["bottleneck"] = fmt::format("{}: {}", longest->name, longest->limit);
  report_parts(result, "step", run.step.parts);
  report_parts(result, "run", run.parts());
  result["intervals"] = Json::object();
  if (intervals) {
    for (const std::string_view field : kRunFields) {
      const Traced& figure = answer.fields.at(std::string(field));
      const double variance = figure.value() > 0 ? state.calibration.variance(log(figure), "runs") : 0;
      result["intervals"][std::string(field)] = ninety_percent_interval(figure.value(), variance);
    }
    warn_of_novelty(state.scenario, state.calibration, state.notes);
  }
  Json defaults = Json::object();
  for (const auto& [key, how] : state.notes.defaults) defaults[key] = how;
  result["defaults"] = std::move(defaults);
  result["warnings"] = state.notes.warnings;
  return result;
}

}  // namespace

Pending plan_run_prediction(const Input& scenario, const Calibration& calibration, const PredictOptions& options,
                            std::optional<Seconds> known_epoch) {
  const auto state = std::make_shared<RunState>(RunState{calibration});
  state->scenario = parse_scenario(scenario, state->calibration, state->notes);
  PendingRun pending = plan_run(state->scenario, state->calibration, options.simulation, state->notes);
  return {std::move(pending.plans),
          [state, options, known_epoch, finish = std::move(pending.finish)](std::span<const Timeline> timelines) {
            const Scenario& job = state->scenario;
            RunTimes run = finish(timelines);
            if (options.intervals && !job.stack.ideal) add_model_error(run, job, state->calibration);
            const Count nodes = job.layout.nodes + job.sync.server_nodes(job.layout.training_nodes());
            const Economy bill = economy(job.prices, job.platform.node, nodes * job.layout.instances, state->notes);
            Answer answer{run_fields(run, job, bill)};
            answer.fields.merge(run.step.figures);
            if (options.report) answer.result = report_run(run, answer, bill, options.intervals, *state);
            if (known_epoch) {
              run.rescale_to(*known_epoch);
              answer.fields["time_to_train_given_epoch_s"] = run.time_to_train().amount();
            }
            return answer;
          }};
}

}  // namespace epochcast::studies
