#include "studies/explore/predict_each.hpp"

#include "studies/tables/cases.hpp"

namespace epochcast::studies {

std::vector<Predicted> predict_each(std::span<const Input> scenarios, const Calibration& calibration,
                                    const PredictOptions& options, std::size_t threads) {
  return predict_each(
      scenarios.size(), [&](std::size_t i) { return plan_prediction(scenarios[i], calibration, options); }, {},
      threads);
}

std::vector<Predicted> predict_each(std::size_t count, const std::function<Pending(std::size_t)>& plan,
                                    const Progress& progress, std::size_t threads) {
  std::vector<Case> cases(count);
  for (std::size_t i = 0; i < count; ++i) cases[i].predict = [&plan, i](const Calibration&, bool) { return plan(i); };
  const auto attempt = [&] { return predict_cases(pointers_to(cases), Calibration(), true, progress, threads); };
  std::vector<Outcome> outcomes;
  try {
    outcomes = attempt();
  } catch (const EngineError&) {
    outcomes = attempt();
  }
  std::vector<Predicted> all;
  all.reserve(outcomes.size());
  for (Outcome& outcome : outcomes) {
    all.push_back({std::move(outcome.answer)});
    try {
      if (outcome.error) std::rethrow_exception(outcome.error);
    } catch (const InputError& error) {
      all.back().error = error.what();
    }
  }
  return all;
}

}  // namespace epochcast::studies
