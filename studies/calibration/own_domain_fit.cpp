#include "studies/calibration/own_domain_fit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <utility>

#include "core/fit/linear_fit.hpp"
#include "studies/calibration/own_figures.hpp"
#include "studies/tables/cases.hpp"

namespace epochcast::studies {
namespace {

/// The most probable shifts, and the spreads under which they are.
struct OwnSolution {
  Shifts shifts;
  OwnSpreads spreads;
  std::vector<LinearFigure> lines;  ///< The kept figures, linearised there.
  bool converged = false;
};

/// Goes on from `solution`.
OwnSolution solve_own(const OwnFigures& figures, OwnSolution solution, const std::function<void()>& each_evaluation) {
  constexpr int kMostRounds = 3;
  // With 2 the loss bends at three standard deviations, and not at 1.5: wild figures are set aside instead.
  const double wider = figures.has_normal_noise() ? 2 : 1;
  // A step's gain is summed over the figures.
  const double least_gain = 0.05 + 0.005 * static_cast<double>(figures.kept().size());
  for (int round = 1;; ++round) {
    OwnFit fit = figures.outline(solution.spreads);
    const auto evaluate = [&](const Shifts& shifts) {
      fit.shifts = shifts;
      const std::vector<Traced> errors = figures.errors(fit);
      std::vector<Residual> residuals;
      for (const std::size_t f : figures.kept()) {
        const double noise = solution.spreads.noise(figures.unlinearised(f));
        residuals.push_back({figures.own().restrict(errors[f]), wider * noise, wider * wider});
      }
      if (each_evaluation) each_evaluation();
      return residuals;
    };
    const FitResult result = fit_parameters({}, evaluate, {.start = solution.shifts, .least_gain = least_gain});
    solution.shifts = result.posterior.estimates;
    solution.converged = result.converged;
    std::vector<Traced> errors(figures.figures().size());
    for (std::size_t k = 0; k < figures.kept().size(); ++k) errors[figures.kept()[k]] = result.residuals[k].error;
    solution.lines = figures.linearised(figures.kept(), errors, solution.shifts, solution.spreads);
    if (round == kMostRounds || !figures.has_normal_noise()) return solution;
    const OwnSpreads learnt = OwnSpreads::learnt_from(solution.lines);
    if (learnt.close_to(solution.spreads)) return solution;
    for (Posterior::Estimate& each : solution.shifts)
      each.parameter = learnt.roughened(solution.spreads.smoothed(each.parameter));
    solution.spreads = learnt;
  }
}

/// Figures in the wrong unit would lead the search astray, so they go before it starts.
void set_aside_wild_figures(OwnFigures& figures) {
  constexpr double kWildFactor = 20;
  const OwnSpreads usual;
  const std::vector<Traced> errors = figures.errors(figures.outline(usual));
  for (;;) {
    const std::vector<std::size_t> wild = contradicting_figures(figures.linearised(figures.kept(), errors, {}, usual),
                                                                figures.least_factors(kWildFactor, kWildFactor), false);
    if (wild.empty()) return;
    figures.set_aside(wild);
  }
}

/// In units of the noise, without the slopes that are too small to matter.
Traced slopes_in_noise(const Traced& error, double noise) {
  constexpr double kNegligible = 0.01;
  std::vector<Traced::Slope> slopes = (error / noise).slopes();
  std::erase_if(
      slopes, [](const Traced::Slope& each) { return std::abs(each.slope) * each.parameter->prior_sd < kNegligible; });
  return {0, std::move(slopes)};
}

}  // namespace

DomainFit fit_own_domain(const Calibration& start, const TableKind& kind, std::span<const Case* const> cases,
                         std::span<const Answer> expected, const std::function<void()>& each_evaluation) {
  // A run that is larger or smaller than all the others may have met something real, so it must miss by far more.
  constexpr double kBetweenOthers = 1.25;
  constexpr double kBeyondOthers = 4;
  constexpr int kMostRefits = 4;
  constexpr std::size_t kLongTable = 100;
  OwnFigures figures(start, kind, cases, expected);
  set_aside_wild_figures(figures);
  OwnSolution solution = solve_own(figures, {}, each_evaluation);
  for (int refit = 0; refit < kMostRefits; ++refit) {
    const std::vector<std::size_t> contradicting =
        contradicting_figures(solution.lines, figures.least_factors(kBetweenOthers, kBeyondOthers), true);
    if (contradicting.empty()) break;
    figures.set_aside(contradicting);
    // A cold start gives exactly what the table gives without them. In a long table they have hardly mattered.
    solution =
        solve_own(figures, figures.kept().size() > kLongTable ? std::move(solution) : OwnSolution(), each_evaluation);
  }

  OwnFit fit = figures.outline(solution.spreads);
  fit.shifts = solution.shifts;
  const std::vector<Traced> errors = figures.errors_with_doubt(fit);
  const LinearFit linear(solution.spreads.residuals(solution.lines));
  std::vector<std::size_t> every(errors.size());
  std::iota(every.begin(), every.end(), 0);
  const std::vector<LinearFigure> lines = figures.linearised(every, errors, solution.shifts, solution.spreads);
  std::vector<FittedFigure> fitted = figures.figures();
  for (std::size_t f = 0; f < fitted.size(); ++f) {
    const Residual residual = solution.spreads.residual(lines[f]);
    const bool kept = std::ranges::binary_search(figures.kept(), f);
    const HeldOut held_out = kept ? linear.without(residual) : linear.predict(residual.error);
    fitted[f] = {
        fitted[f].source, fitted[f].measured, errors[f].value(), held_out.error, held_out.sd, residual.sd, !kept};
    if (kept) fit.slopes.push_back(slopes_in_noise(errors[f], residual.sd));
  }
  for (const std::size_t place :
       contradicting_figures(solution.lines, figures.least_factors(kBetweenOthers, kBetweenOthers), true))
    fitted[figures.kept()[place]].surprising = true;
  fit.measurements = sorted_fingerprints(cases);
  return {start.with_own_fit(kind.domain, std::move(fit)), std::move(fitted), solution.converged};
}

Calibration after_measuring(const Calibration& calibration, const TableKind& kind, std::span<const Case* const> cases) {
  const std::vector<Answer> expected =
      kind.domain == "runs" ? answer_cases(cases, calibration, true) : std::vector<Answer>();
  const OwnFigures figures(calibration, kind, cases, expected);
  const OwnFit* so_far = calibration.own_fit(kind.domain);
  OwnFit fit = so_far != nullptr ? *so_far : OwnFit();
  std::ranges::copy(figures.outline({}).machines, std::back_inserter(fit.machines));
  std::vector<StoredJob> jobs = stored_jobs(calibration);
  for (const StoredJob& job : figures.jobs({})) {
    const auto known = std::ranges::find(jobs, job.name, &StoredJob::name);
    if (known == jobs.end()) {
      jobs.push_back(job);
    } else {
      if (known->noise == 0) known->noise = job.noise;
      known->other_noise.insert(job.other_noise.begin(), job.other_noise.end());
    }
  }
  if (kind.domain == "runs") fit.facts = facts_of(jobs);

  std::set<std::uint64_t> moved;
  for (const Posterior::Estimate& each : fit.shifts) moved.insert(each.parameter->key);
  const std::vector<Traced> errors = figures.errors_with_doubt(fit);
  for (std::size_t f = 0; f < errors.size(); ++f) {
    const LinearFigure figure = figures.unlinearised(f);
    const auto job = std::ranges::find(jobs, figure.group, &StoredJob::name);
    fit.slopes.push_back(slopes_in_noise(errors[f], job != jobs.end() ? job->noise : figure.usual_noise));
    for (const auto& [parameter, slope] : fit.slopes.back().slopes()) {
      if (figures.own().contains(*parameter) && moved.insert(parameter->key).second)
        fit.shifts.push_back({parameter, 0});
    }
  }
  return calibration.with_own_fit(kind.domain, std::move(fit));
}

}  // namespace epochcast::studies
