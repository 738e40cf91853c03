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
    for (Assessment& each : again) each.predict_again(calibration);
    return calibration.tracing_doubt("runs").variance(again[0].merit(criterion) - again[1].merit(criterion));
  };
  const Traced gap = leader.merit(criterion) - rival.merit(criterion);
  const double now = question.calibration.tracing_doubt("runs").variance(gap);

  std::vector<VendorBenchmark> candidates(2 * question.mix.size());
  const auto weigh = [&](std::size_t i) {
    const Assessment& offer = pair[i % 2];
    const WorkloadScores& scores = offer.workloads()[i / 2];
    const ChosenRun& run = scores.fastest ? *scores.fastest : *scores.full_machine;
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
    if (suggestions.empty()) return;
    VendorBenchmark& candidate = candidates[i] = {std::move(suggestions.front())};
    candidate.variance = variance_under(after_measuring(question.calibration, candidate.suggestion.expected));
    candidate.suggestion.row.update({{"offer", offer.offer().label}, {"workload", question.mix[i / 2].name}});
  };
  parallel_for(candidates.size(), weigh, 0, progress, "weighing benchmarks");
  std::erase_if(candidates, [&](const VendorBenchmark& each) { return !(each.variance < kLeastNarrowing * now); });
  std::ranges::stable_sort(candidates, {}, &VendorBenchmark::variance);

  std::vector<Calibration> so_far;
  so_far.reserve(candidates.size());
  for (const VendorBenchmark& each : candidates)
    so_far.push_back(after_measuring(so_far.empty() ? question.calibration : so_far.back(), each.suggestion.expected));
  std::vector<double> variances(so_far.size());
  parallel_for(
      so_far.size(), [&](std::size_t i) { variances[i] = variance_under(so_far[i]); }, 0, progress,
      "adding up benchmarks");

  Json benchmarks = Json::array();
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    Json& benchmark = benchmarks.emplace_back(Json::object());
    for (const char* key : {"offer", "workload", "measure", "nodes", "node_hours", "what", "command", "then"})
      benchmark[key] = candidates[i].suggestion.row[key];
    const double chance = chance_of_settling(gap.value(), now, variances[i]);
    benchmark["ratio_interval_after"] = ninety_percent_interval(std::exp(gap.value()), variances[i]);
    benchmark["probability_settled"] = chance;
    if (chance >= kLikelyEnough) break;
  }
  return benchmarks;
}

}  // namespace epochcast::studies
