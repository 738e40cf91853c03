#include "studies/explore/compare.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "studies/explore/changes.hpp"
#include "studies/explore/drawn_figures.hpp"
#include "studies/explore/explanation.hpp"
#include "studies/formats/scenario_format.hpp"
#include "studies/predict/run_prediction.hpp"
#include "studies/tune/tune.hpp"

namespace epochcast::studies {
namespace {

Input within_budget(const Input& scenario, double budget, Notes& notes) {
  const Platform platform = scenario_platform(scenario);
  const double price = platform.node.price;
  if (price <= 0)
    throw InputError(
        fmt::format("--budget: {} states no node.price; add one in a file that extends it", platform.name));
  const double bought = std::floor(budget / price);
  if (bought > static_cast<double>(platform.nodes)) {
    notes.warn(
        fmt::format("the budget buys {:.0f} nodes of {}, which has only {}", bought, platform.name, platform.nodes));
  }
  const Count nodes = static_cast<Count>(std::min<double>(bought, platform.nodes)) / scenario.count_or("instances", 1);
  if (nodes < 1)
    throw InputError(
        fmt::format("--budget: {} does not buy the job a node of {}, at {}", budget, platform.name, price));
  if (scenario.has("devices")) notes.warn("--budget sets the size of the job, so its `devices` has no effect");
  return (scenario.has("devices") ? scenario.with("devices", nullptr, "--budget") : scenario)
      .with("nodes", nodes, "--budget");
}

/// The central 90% of the draws of a logarithm, widened if need be to hold its centre.
std::array<double, 2> drawn_interval(DrawnFigure figure) {
  Draws& draws = figure.draws;
  std::sort(std::begin(draws), std::end(draws));
  const std::size_t outside = (draws.size() - 10) / 20;
  return {std::exp(std::min(draws[outside], figure.centre)),
          std::exp(std::max(draws[draws.size() - 1 - outside], figure.centre))};
}

void add_ratios(Json& row, const DrawnFigures& figures, const DrawnFigures& first) {
  constexpr double kNinetyFivePercent = 1.96;
  const auto without_rounding = [](double gap) { return std::abs(gap) < 1e-9 ? 0 : gap; };
  const auto* const deciding = std::ranges::find_if(kDecidingFields, [&](std::string_view field) {
    return figures.contains(std::string(field)) && first.contains(std::string(field));
  });
  for (const char* field : kComparedFields) {
    if (!figures.contains(field) || !first.contains(field)) continue;
    const DrawnFigure gap{without_rounding(figures.at(field).centre - first.at(field).centre),
                          Draws(figures.at(field).draws - first.at(field).draws).apply(without_rounding)};
    row["ratios"][field] = std::exp(gap.centre);
    row["ratio_intervals"][field] = drawn_interval(gap);
    const Draws noise = Draws(figures.at(field).noise - first.at(field).noise).apply(without_rounding);
    if (const double variance = (noise * noise).sum() / static_cast<double>(noise.size()); variance > 0)
      row["ratio_noise"][field] = kNinetyFivePercent * std::sqrt(variance);
    if (deciding == kDecidingFields.end() || field != *deciding || (gap.draws.min() == 0 && gap.draws.max() == 0))
      continue;
    const double sign = *deciding == "tokens_per_s" ? -1 : 1;
    const auto faster =
        std::count_if(std::begin(gap.draws), std::end(gap.draws), [&](double each) { return sign * each < 0; });
    row["probability_faster"] = static_cast<double>(faster) / static_cast<double>(gap.draws.size());
  }
}

/// One variant on every workload of the mix.
struct Entry {
  std::span<const Predicted> runs;
  std::span<const DrawnFigures> figures;
};

DrawnFigures weighted_means(const Entry& entry, const CompareOptions& options) {
  double total = 0;
  for (const auto& part : options.mix) total += part.second;
  DrawnFigures means;
  std::map<std::string, std::size_t> counts;
  for (std::size_t w = 0; w < options.mix.size(); ++w) {
    const double share = options.mix[w].second / total;
    for (const auto& [name, figure] : entry.figures[w]) {
      const std::string field = name == "time_s" ? "time_to_train_s" : name;  // A program stands beside training runs.
      DrawnFigure& mean =
          means.try_emplace(field, DrawnFigure{0, Draws(options.draws), Draws(options.draws)}).first->second;
      mean.centre += share * figure.centre;
      mean.draws += share * figure.draws;
      mean.noise += share * figure.noise;
      ++counts[field];
    }
  }
  std::erase_if(means, [&](const auto& mean) { return counts[mean.first] < options.mix.size(); });
  return means;
}

Json single_row(const Entry& entry, const Entry& first, std::size_t workload) {
  Json row = entry.runs[workload].answer.result;
  add_ratios(row, entry.figures[workload], first.figures[workload]);
  row["explanation"] = entry.runs.data() == first.runs.data() ? explain_limit(row)
                                                              : explain_change(first.runs[workload].answer.result, row);
  return row;
}

Json mixed_row(const Entry& entry, const Entry& first, const CompareOptions& options) {
  Json row = Json::object();
  for (const char* key : {"platform", "device", "nodes", "devices", "purchase_price"}) {
    if (const Json& result = entry.runs.front().answer.result; result.contains(key)) row[key] = result[key];
  }
  const DrawnFigures means = weighted_means(entry, options);
  for (const auto& [field, mean] : means) {
    const bool is_count = field == "minibatch" || field == "staleness";
    (is_count ? row[field]["mean"] : row[field]) = std::exp(mean.centre);
  }
  for (const auto& [field, mean] : means) row["intervals"][field] = drawn_interval(mean);
  add_ratios(row, means, weighted_means(first, options));
  Notes notes;
  for (std::size_t w = 0; w < entry.runs.size(); ++w) {
    Json one = single_row(entry, first, w);
    Json& part = row["mix"][options.mix[w].first] = {{"weight", options.mix[w].second}};
    for (const std::string_view key :
         {whole_time_field(one), {"ratios"}, {"ratio_intervals"}, {"bottleneck"}, {"explanation"}, {"defaults"}}) {
      part[std::string(key)] = one[std::string(key)];
    }
    if (one.contains("chosen")) part["chosen"] = one["chosen"];
    for (const Json& warning : one["warnings"]) notes.warn(warning);
  }
  row["warnings"] = notes.warnings;
  return row;
}

/// Gives each scenario the keys of its fastest layout, which the draws then keep.
std::vector<Predicted> predict_tuned(std::span<Input> scenarios, const Calibration& calibration,
                                     const CompareOptions& options) {
  std::vector<Predicted> all;
  for (Input& scenario : scenarios) {
    try {
      const Json keys = fastest_keys(scenario, calibration, options.simulation, options.progress);
      scenario = scenario.merged({keys, "--tune"});
      all.push_back({predict(scenario, calibration, {options.simulation})});
      add_chosen_keys(all.back().answer.result, keys);
    } catch (const InputError& error) {
      all.push_back({.error = error.what()});
    }
  }
  return all;
}

/// Asynchronous runs with equally many workers give each the same draws. They share all of that luck only if they are
/// equally long, so the shorter are run again. One of those may settle later still, and then the others follow.
void equalise_lengths(std::span<const Input> scenarios, std::span<Predicted> predicted, const Calibration& calibration,
                      const SimulationOptions& options) {
  constexpr int kMostRounds = 3;
  std::map<std::pair<std::string, Count>, std::vector<std::size_t>> alike;
  for (std::size_t i = 0; i < predicted.size(); ++i) {
    const RunPrediction* run = predicted[i].answer.run.get();
    if (run != nullptr && run->run.step.asynchronous)
      alike[{run->scenario.workload->name, run->scenario.layout.replicas()}].push_back(i);
  }
  const auto outcome = [&](std::size_t i) -> const AsyncOutcome& {
    return predicted[i].answer.run->run.step.asynchronous->outcome;
  };
  for (int round = 0; round < kMostRounds; ++round) {
    std::vector<std::size_t> shorter;
    std::vector<Input> lengthened;
    for (const auto& [kind, runs] : alike) {
      Count length = 0;
      for (const std::size_t i : runs) length = std::max(length, outcome(i).settled ? outcome(i).same_length() : 0);
      for (const std::size_t i : runs) {
        if (!outcome(i).settled || outcome(i).length >= length) continue;
        shorter.push_back(i);
        lengthened.push_back(scenarios[i].with("sync.min_gradients", length, ""));
      }
    }
    if (shorter.empty()) return;
    std::vector<Predicted> again = predict_each(lengthened, calibration, {options});
    for (std::size_t k = 0; k < shorter.size(); ++k) {
      if (again[k].error.empty()) predicted[shorter[k]] = std::move(again[k]);
    }
  }
}

}  // namespace

Json compare(const std::vector<Variant>& variants, const Calibration& calibration, const CompareOptions& options) {
  std::vector<Input> scenarios;
  std::vector<Notes> notes(variants.size());
  for (std::size_t v = 0; v < variants.size(); ++v) {
    const Input scenario =
        options.budget > 0 ? within_budget(variants[v].scenario, options.budget, notes[v]) : variants[v].scenario;
    if (options.mix.empty()) scenarios.push_back(scenario);
    for (const auto& part : options.mix) scenarios.push_back(scenario.with("workload", part.first, "--mix"));
  }
  std::vector<Predicted> predicted = options.tune ? predict_tuned(scenarios, calibration, options)
                                                  : predict_each(scenarios, calibration, {options.simulation});
  const std::size_t each = scenarios.size() / variants.size();
  for (std::size_t i = 0; i < predicted.size(); ++i) {
    refuse_mistyped_path(predicted[i].error, scenarios.front());
    if (i < each && !predicted[i].error.empty()) throw InputError(predicted[i].error);
  }
  equalise_lengths(scenarios, predicted, calibration, options.simulation);
  const std::vector<DrawnFigures> figures =
      draw_figures(scenarios, predicted, calibration, options.simulation, options.draws, options.progress);
  const auto entry_of = [&](std::size_t v) {
    return Entry{std::span(predicted).subspan(v * each, each), std::span(figures).subspan(v * each, each)};
  };

  Json rows = Json::array();
  for (std::size_t v = 0; v < variants.size(); ++v) {
    const Entry entry = entry_of(v);
    Json& row = rows.emplace_back(Json{{"variant", variants[v].name}});
    for (const Predicted& run : entry.runs) {
      if (!run.error.empty()) row["error"] = run.error;
    }
    if (row.contains("error")) continue;
    row.update(options.mix.empty() ? single_row(entry, entry_of(0), 0) : mixed_row(entry, entry_of(0), options));
    for (const std::string& warning : notes[v].warnings) row["warnings"].push_back(warning);
  }
  return rows;
}

}  // namespace epochcast::studies
