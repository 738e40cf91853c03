#include "studies/predict/program_prediction.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "core/interval.hpp"
#include "models/program/program_plan.hpp"
#include "models/run/economy.hpp"

namespace epochcast::studies {
namespace {

/// What a program's report needs once its plan has run.
struct ProgramState {
  Calibration calibration;
  Notes notes;
  Json configuration;
  std::vector<ProgramOperation> operations;
  std::vector<Timeline> alone;
  Economy bill;
};

/// The critical path by phase and by kind of activity, and what each phase would take alone.
void report_phases(Json& result, const ProgramState& state, const Timeline& timeline) {
  Json by_phase = Json::object();
  Json by_activity = Json::object();
  Json limits = Json::object();
  Json phases = Json::object();
  double longest = 0;
  result["bottleneck"] = "none";
  for (std::size_t i = 0; i < state.alone.size(); ++i) {
    const ProgramOperation& operation = state.operations[i];
    const std::string& name = operation.name;
    const double count = operation.count;
    const Timeline& alone = state.alone[i];
    const auto booked = timeline.by_category.find(name);
    const double exposed = booked == timeline.by_category.end() ? 0 : booked->second.value();
    by_phase[name + "_s"] = exposed;
    by_activity[operation.activity + "_s"] = by_activity.value(operation.activity + "_s", 0.0) + exposed;
    limits[name] = alone.bottleneck();
    phases[name] = {{"count", count}, {"each_s", alone.makespan.value()}, {"total_s", count * alone.makespan.value()}};
    if (!operation.algorithm.empty()) phases[name]["algorithm"] = operation.algorithm;
    if (exposed > longest) result["bottleneck"] = fmt::format("{}: {}", name, alone.bottleneck());
    longest = std::max(longest, exposed);
  }
  result["breakdown"] = {{"program", std::move(by_phase)}, {"time", std::move(by_activity)}};
  result["limits"]["program"] = std::move(limits);
  result["phases"] = std::move(phases);
}

/// Kernels and copies are as the program states them, so only the network and the storage are in doubt.
double program_log_variance(const ProgramState& state, const Timeline& timeline) {
  struct Source {
    const char *domain, *activity;
    double unmeasured_sd;  ///< Where no fitted term applies: the ideal library is exact, a data sheet's storage is not.
  };
  constexpr double kUnfittedSd = 0.3;
  if (timeline.makespan.value() <= 0) return 0;
  const Traced logarithm = log(timeline.makespan.amount());
  double variance = 0;
  for (const auto& [domain, activity, unmeasured_sd] :
       {Source{"collectives", "communication", 0}, Source{"storage", "storage", 0.7}}) {
    const double fitted = state.calibration.variance(logarithm, domain);
    double share = 0;
    for (const ProgramOperation& entry : state.operations) {
      const auto booked = timeline.by_category.find(entry.name);
      if (entry.activity != activity || booked == timeline.by_category.end()) continue;
      share += booked->second / timeline.makespan.plain();
    }
    const double residual =
        share * (fitted > 0 ? state.calibration.residual_sd(domain, "time_s", kUnfittedSd) : unmeasured_sd);
    variance += fitted + residual * residual;
  }
  return variance;
}

Json report_program(const ProgramState& state, const Timeline& timeline, const Answer& answer, bool intervals) {
  Json result = state.configuration;
  Json ranges = Json::object();
  const double variance = intervals ? program_log_variance(state, timeline) : 0;
  for (const char* field : {"time_s", "energy_j", "cost"}) {
    result[field] = answer.fields.at(field).value();
    if (intervals) ranges[field] = ninety_percent_interval(answer.fields.at(field).value(), variance);
  }
  if (state.bill.purchase_price > 0) result["purchase_price"] = state.bill.purchase_price;
  report_phases(result, state, timeline);
  result["intervals"] = std::move(ranges);
  result["defaults"] = Json::object();
  for (const auto& [key, how] : state.notes.defaults) result["defaults"][key] = how;
  result["warnings"] = state.notes.warnings;
  return result;
}

}  // namespace

Pending plan_program_prediction(const Input& scenario, const Calibration& calibration, const PredictOptions& options) {
  const auto state =
      std::make_shared<ProgramState>(ProgramState{options.intervals ? calibration : calibration.tracing("")});
  const ProgramScenario job = parse_program_scenario(scenario, state->notes);
  const Platform& platform = job.platform;
  state->operations =
      plan_operations(job, state->calibration, options.simulation.exhaustive, options.simulation.seed, state->notes);
  state->bill = economy(job.prices, platform.node, job.units(Site::kHost), state->notes);
  state->configuration = {{"platform", platform.name},
                          {"device", platform.node.device.name},
                          {"workload", job.workload},
                          {"nodes", job.units(Site::kHost)},
                          {"devices", job.units(Site::kDevice)}};
  if (platform.accelerators) state->configuration["accelerators"] = job.units(Site::kAccelerator);
  ProgramPlan planned = plan_program(job.program, state->operations, options.simulation.exhaustive);
  state->alone = std::move(planned.alone);
  return {{planned.plan}, [state, options](std::span<const Timeline> timelines) {
            const Duration& time = timelines.front().makespan;
            Answer answer{{{"time_s", time.amount()},
                           {"energy_j", (state->bill.power * time).amount()},
                           {"cost", state->bill.cost_per_hour * (time / Seconds(3600))}}};
            if (options.report) answer.result = report_program(*state, timelines.front(), answer, options.intervals);
            return answer;
          }};
}

}  // namespace epochcast::studies
