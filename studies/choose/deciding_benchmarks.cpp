#include "studies/choose/deciding_benchmarks.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/interval.hpp"
#include "studies/choose/odds.hpp"
#include "studies/suggest/suggest.hpp"

namespace epochcast::studies {
namespace {

/// The offer with only the runs that a criterion goes by.
Assessment with_deciding_runs(const Assessment& assessment, const Question& question, Criterion criterion) {
  std::vector<WorkloadScores> workloads(assessment.workloads().begin(), assessment.workloads().end());
  for (WorkloadScores& scores : workloads)
    (criterion == Criterion::kTime ? scores.full_machine : scores.fastest).reset();
  return {assessment.offer(), question, std::move(workloads)};
}

const ChosenRun& deciding_run(const Assessment& offer, std::size_t workload) {
  const WorkloadScores& scores = offer.workloads()[workload];
  return scores.fastest ? *scores.fastest : *scores.full_machine;
}

const Json& stack_on(const Assessment& offer, std::size_t workload) {
  return deciding_run(offer, workload).answer.result["stack"];
}

struct VendorBenchmark {
  Suggestion suggestion;
  double variance = INFINITY;  ///< Of the gap between the offers, if this alone were measured.
};

}  // namespace

Json deciding_benchmarks(const Assessment& leader, const Assessment& rival, const Question& question,
                         Criterion criterion, const Progress& progress) {
  constexpr double kLikelyEnough = 0.8, kLeastNarrowing = 0.99;
  const std::array pair{with_deciding_runs(leader, question, criterion),
                        with_deciding_runs(rival, question, criterion)};
  const auto variance_under = [&](const Calibration& calibration) {
    std::array again = pair;
    parallel_for(again.size(), [&](std::size_t i) { again[i].predict_again(calibration); });
    return calibration.tracing_doubt("runs").variance(again[0].merit(criterion) - again[1].merit(criterion));
  };
  const Traced gap = leader.merit(criterion) - rival.merit(criterion);
  const double now = question.calibration.tracing_doubt("runs").variance(gap);

  std::vector<VendorBenchmark> candidates(2 * question.mix.size());
  const auto weigh = [&](std::size_t i) {
    const Assessment& offer = pair[i % 2];
    const ChosenRun& run = deciding_run(offer, i / 2);
    // A vendor can be asked for one of the many small instances, but hardly for a job on the whole machine.
    constexpr Count kNodesOfVendor = 32;
    const Count nodes = run.answer.result["nodes"];
    const SuggestOptions options{.most_nodes = std::max(std::min(nodes, kNodesOfVendor), nodes / 4),
                                 .field = "time_to_train_s",
                                 .simulation = {.seed = question.seed}};
    Notes unused;
    std::vector<Suggestion> suggestions;
    try {
      suggestions = ranked_suggestions(run.scenario, question.calibration, options, unused);
    } catch (const InputError&) {
      return;  // Its time is in no doubt.
    }
    // How quickly one code converges is the same on both machines, and so decides nothing.
    if (stack_on(pair[0], i / 2) == stack_on(pair[1], i / 2))
      std::erase_if(suggestions, [](const Suggestion& each) { return each.expected.front().has("epochs"); });
    if (suggestions.empty()) return;
    VendorBenchmark& candidate = candidates[i] = {std::move(suggestions.front())};
    candidate.variance = variance_under(after_measuring(question.calibration, candidate.suggestion.expected));
    candidate.suggestion.row.update({{"offer", offer.offer().label}, {"workload", question.mix[i / 2].name}});
  };
  parallel_for(candidates.size(), weigh, 0, progress, "weighing benchmarks");
  std::erase_if(candidates, [&](const VendorBenchmark& each) { return !(each.variance < kLeastNarrowing * now); });
  std::ranges::stable_sort(candidates, {}, &VendorBenchmark::variance);

  Json benchmarks = Json::array();
  Calibration measured = question.calibration;
  double variance = now;
  for (const auto& [suggestion, alone] : candidates) {
    const Calibration further = after_measuring(measured, suggestion.expected);
    const double left = benchmarks.empty() ? alone : variance_under(further);
    if (left >= kLeastNarrowing * variance) continue;
    measured = further;
    variance = left;
    Json& benchmark = benchmarks.emplace_back(Json::object());
    for (const char* key : {"offer", "workload", "measure", "nodes", "node_hours", "task", "what", "command", "then"})
      benchmark[key] = suggestion.row[key];
    const double chance = chance_of_settling(gap.value(), now, variance);
    benchmark["ratio_interval_after"] = ninety_percent_interval(std::exp(gap.value()), variance);
    benchmark["probability_settled"] = chance;
    if (chance >= kLikelyEnough) break;
  }
  return benchmarks;
}

}  // namespace epochcast::studies
