#include "studies/tune/tune.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/interval.hpp"
#include "studies/predict/predict.hpp"
#include "studies/tune/no_layout.hpp"

namespace epochcast::studies {
namespace {

FastestLayouts some_layouts(const Input& scenario, const LayoutSpace& space, const Calibration& calibration,
                            const TuneOptions& options) {
  FastestLayouts found = fastest_layouts(space, calibration, options);
  if (!found.layouts.empty()) return found;
  if (found.cannot_run > 0) throw InputError("no layout that fits can run. The first: " + found.first_error);
  scenario.fail(why_no_layout(scenario, calibration));
}

/// Whether the 90% interval of the ratio of two measured steps would hold 1. The doubt that they share cancels.
bool within_noise(const Traced& step, const Traced& best, const Calibration& calibration) {
  constexpr double kRunToRun = 0.01;
  const Traced gap = log(step / best);
  return gap.value() <= kNinetyPercent * std::sqrt(calibration.variance(gap) + 2 * kRunToRun * kRunToRun);
}

}  // namespace

Json tune(const Input& scenario, const Calibration& calibration, const TuneOptions& options, Notes& notes) {
  const LayoutSpace space(scenario, calibration);
  if (space.held_keys().contains("global_batch") && !scenario.has("local_batch"))
    notes.warn(fmt::format("no global_batch was stated, so the layouts are for one of {}", space.global_batch()));
  const FastestLayouts found = some_layouts(scenario, space, calibration, options);

  // Each is predicted by itself, so that `predict` gives the same to the last bit.
  std::vector<Answer> answers(found.layouts.size());
  const auto answer = [&](std::size_t i) {
    answers[i] = predict(space.scenario_of(found.layouts[i]), calibration, {options.simulation});
    add_chosen_keys(answers[i].result, space.keys_of(found.layouts[i]));
  };
  parallel_for(answers.size(), answer, options.threads, options.progress, "predicting");
  std::ranges::stable_sort(answers, {}, [](const Answer& each) { return each.fields.at("step_s").value(); });

  const Traced& best = answers.front().fields.at("step_s");
  Json rows = Json::array();
  for (const Answer& each : answers) {
    const Traced& step = each.fields.at("step_s");
    Json row = {{"rank", rows.size() + 1}};
    row.update(each.result);
    row["step_ratio"] = step.value() / best.value();
    row["within_noise"] = within_noise(step, best, calibration);
    row["searched"] = {{"layouts", found.considered},
                       {"fit", found.fit},
                       {"too_large", found.too_large},
                       {"simulated", found.simulated},
                       {"pruned", found.considered - found.too_large - found.simulated - found.cannot_run},
                       {"cannot_run", found.cannot_run}};
    rows.push_back(std::move(row));
  }
  for (const Json& warning : rows.front()["warnings"]) notes.warn(warning);
  return rows;
}

Json fastest_keys(const Input& scenario, const Calibration& calibration, const SimulationOptions& simulation,
                  const Progress& progress) {
  const LayoutSpace space(scenario, calibration);
  const TuneOptions options{.simulation = simulation, .top = 1, .progress = progress};
  return space.keys_of(some_layouts(scenario, space, calibration, options).layouts.front());
}

void add_chosen_keys(Json& row, const Json& keys) {
  for (const auto& [key, value] : keys.items()) row.emplace(key, Json(value));
  row["chosen"] = keys;
}

}  // namespace epochcast::studies
