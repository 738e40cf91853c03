#include "studies/suggest/suggest.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/input/text.hpp"
#include "studies/calibration/own_domain_fit.hpp"
#include "studies/calibration/own_parameters.hpp"
#include "studies/predict/program_prediction.hpp"
#include "studies/suggest/instructions.hpp"
#include "studies/tables/cases.hpp"

namespace epochcast::studies {
namespace {

double log_width(const Json& interval) { return std::log(interval[1].get<double>() / interval[0].get<double>()); }

const Json& interval_to_narrow(const Json& result, const std::string& field, const Input& scenario) {
  const Json& intervals = result["intervals"];
  std::vector<std::string_view> fields;
  for (auto each = intervals.begin(); each != intervals.end(); ++each) fields.emplace_back(each.key());
  const Json& interval = intervals[std::string(fields[Input(field, "--field").choice(fields)])];
  if (!(log_width(interval) > 0))
    scenario.fail(fmt::format("the scenario's {} is in no doubt, so no measurement could narrow it", field));
  return interval;
}

/// The most useful first. Of those that are as useful within a percent, the cheapest.
void rank_suggestions(std::vector<Suggestion>& all) {
  std::ranges::stable_sort(all, {}, [](const Suggestion& each) {
    return std::pair(-std::round(100 * each.row["narrowing"].get<double>()), each.row["node_hours"].get<double>());
  });
  for (std::size_t i = 0; i < all.size(); ++i) all[i].row["rank"] = i + 1;
}

}  // namespace

Calibration after_measuring(const Calibration& calibration, std::span<const Input> rows) {
  const TableKind& kind = kind_of(rows.front());
  std::vector<Case> cases;
  cases.reserve(rows.size());
  for (const Input& row : rows) cases.push_back(kind.parse(row));
  return after_measuring(calibration, kind, pointers_to(cases));
}

Json suggest_measurements(const Input& scenario, const Calibration& calibration, const SuggestOptions& options,
                          Notes& notes) {
  Json rows = Json::array();
  for (Suggestion& each : ranked_suggestions(scenario, calibration, options, notes))
    rows.push_back(std::move(each.row));
  return rows;
}

std::vector<Suggestion> ranked_suggestions(const Input& scenario, const Calibration& calibration,
                                           const SuggestOptions& options, Notes& notes) {
  if (runs_program(scenario)) scenario.fail("workload", "is a program or a trace, and `suggest` is for training runs");
  const Answer now = predict(scenario, calibration, {options.simulation});
  const std::string field = options.field.value_or(now.run->scenario.has_data_set() ? "train_epoch_s" : "step_s");
  const Json& interval = interval_to_narrow(now.result, field, scenario);
  const RunPrediction& question = *now.run;
  for (const std::string& warning : question.notes.warnings) notes.warn(warning);
  const Input pinned = pinned_question(question);
  const Count nodes = question.scenario.layout.nodes;
  const Count most_nodes = options.most_nodes.value_or(options.most_node_hours ? nodes : std::max<Count>(1, nodes / 4));
  // All that is fitted of a transformer's run is its step.
  const bool whole_run_matters = !times_the_step(field) && !question.scenario.workload->transformer;
  const std::vector<Experiment> experiments = experiments_for(question, most_nodes, whole_run_matters);

  std::vector<Suggestion> rows(experiments.size());
  std::vector<double> costs(experiments.size(), INFINITY);
  std::vector<std::string> obstacles(experiments.size());
  const auto weigh = [&](std::size_t i) {
    const Experiment& experiment = experiments[i];
    try {
      const ExpectedMeasurement expected = expect_measurement(experiment, calibration);
      costs[i] = expected.duration * expected.nodes / Seconds(3600);
      if (costs[i] > options.most_node_hours.value_or(INFINITY)) return;
      const Json after =
          predict(pinned, after_measuring(calibration, expected.rows), {options.simulation}).result["intervals"][field];
      const bool run = experiment.kind != Experiment::Kind::kAllreduce;
      Json row = {{"rank", 0},
                  {"kind", run ? "run" : "benchmark"},
                  {"measure", kExperimentNames[static_cast<std::size_t>(experiment.kind)]},
                  {"nodes", expected.nodes},
                  {"devices", expected.devices}};
      if (run) row["local_batch"] = experiment.settings.at("local_batch").count();
      row.update({{"node_hours", costs[i]},
                  {"most_nodes", most_nodes},
                  {"field", field},
                  {"predicted", now.result[field]},
                  {"interval_now", interval},
                  {"interval_after", after},
                  {"narrowing", 1 - log_width(after) / log_width(interval)}});
      row.update(instructions_for(experiment, expected, question));
      rows[i] = {std::move(row), expected.rows};
    } catch (const InputError& error) {
      obstacles[i] = error.what();  // The job has no layout, or no room for its data, on so few nodes.
    }
  };
  parallel_for(experiments.size(), weigh, 0, options.progress, "weighing measurements");

  const bool any = std::ranges::any_of(rows, [](const Suggestion& each) { return !each.row.is_null(); });
  constexpr double kLeastNarrowing = 0.005;
  std::erase_if(rows,
                [](const Suggestion& each) { return each.row.is_null() || each.row["narrowing"] < kLeastNarrowing; });
  // The first experiment is the largest run.
  if (rows.empty() && !obstacles.front().empty()) {
    notes.warn(fmt::format("the job cannot run within {} of the nodes: {}", most_nodes, obstacles.front()));
  } else if (const double cheapest = *std::ranges::min_element(costs); !any && std::isfinite(cheapest)) {
    notes.warn(fmt::format("nothing fits the limit: the cheapest measurement takes {:.2g} node-hours", cheapest));
  } else if (rows.empty()) {
    notes.warn(
        fmt::format("no measurement within the limit would narrow the interval of {}; allow more than {} nodes, or "
                    "more node-hours",
                    field, most_nodes));
  }
  rank_suggestions(rows);
  return rows;
}

}  // namespace epochcast::studies
