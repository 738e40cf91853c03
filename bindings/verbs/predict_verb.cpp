#include <fmt/format.h>

#include "bindings/verbs/arguments.hpp"
#include "bindings/verbs/prediction_text.hpp"
#include "bindings/verbs/scenario_arguments.hpp"
#include "core/engine/client.hpp"
#include "core/input/files.hpp"
#include "studies/explore/sensitivities.hpp"
#include "studies/explore/trace_events.hpp"
#include "studies/tables/predict_table.hpp"

namespace epochcast::bindings {
namespace {

Json run_table(const Input& arguments, const Calibration& calibration, Session& session) {
  for (const std::string_view key :
       {"scenario", "platform", "workload", "nodes", "exhaustive", "seed", "timeline", "sensitivities"}) {
    if (arguments.has(key))
      arguments.fail(key, "does not go with `table`, whose rows say it all; `set` changes a column");
  }
  const std::vector<Input> rows = rows_argument(arguments, "table", session.notes, RowUse::kQuestions);
  session.scenarios = rows;
  Json results = predict_table(rows, calibration, session.progress);
  for (const Json& row : results) {
    if (!row.contains("error")) continue;
    if (session.status == 0) session.notes.warn("not every row could be predicted: " + row["error"].get<std::string>());
    session.status = 2;
  }
  return results;
}

Json predict_with_timeline(const Input& scenario, const Calibration& calibration, SimulationOptions simulation,
                           const Input& file) {
  simulation.each_layer = true;
  const Pending pending = plan_prediction(scenario, calibration, {simulation});
  const std::vector<Timeline> timelines = simulate(pending.plans);
  Json result = pending.finish(timelines).result;
  const std::string title = fmt::format("{} on {}", result.value("workload", ""), result.value("platform", ""));
  // A program's accounts are its operations.
  std::vector<std::string> tracks(kPartNames.begin(), kPartNames.end());
  if (result.contains("phases")) {
    tracks.clear();
    for (const auto& phase : result["phases"].items()) tracks.push_back(phase.key());
  }
  refuse_overwriting_input(file.path());
  write_file(file.path(), compact_json(trace_events(timelines.front(), tracks, title)) + '\n');
  return result;
}

Json run_predict(const Input& arguments, Session& session) {
  prepare_worker();
  const Calibration calibration = calibration_argument(arguments);
  if (arguments.has("table")) return run_table(arguments, calibration, session);
  const Input scenario = scenario_argument(arguments);
  session.scenarios = {scenario};
  const SimulationOptions simulation = simulation_arguments(arguments);
  Json result = arguments.has("timeline")
                    ? predict_with_timeline(scenario, calibration, simulation, arguments.at("timeline"))
                    : predict(scenario, calibration, {simulation}).result;
  // An asynchronous run also has noise, which would hide a small gain.
  if (arguments.flag_or("sensitivities", !takes_long(result, simulation)))
    result["sensitivities"] = sensitivities(scenario, result, calibration, simulation);
  sign_result(result, calibration);
  return result;
}

}  // namespace

Verb predict_verb() {
  return {
      "predict", "Predict a training run, or every row of a table",
      scenario_options({{"table", Option::kValue, "A CSV table of runs, collectives or layers to answer"},
                        {"timeline", Option::kValue, "Write one step to this file, as a trace that Perfetto opens"},
                        {"sensitivities", Option::kValue,
                         "yes or no: try 10% more of each resource. Default: yes, unless one prediction takes long"},
                        kReportOption,
                        kPageOutputOption}),
      run_predict, prediction_text};
}

}  // namespace epochcast::bindings
