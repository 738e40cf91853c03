#include "studies/calibration/domain_fit.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>
#include <utility>

#include "core/fit/spreads.hpp"
#include "studies/calibration/residual_spreads.hpp"
#include "studies/tables/cases.hpp"

namespace epochcast::studies {
namespace {

/// Adds the parameters of other domains on which the figures depend.
void add_absorbed(const FigureErrors& errors, const Calibration& start, std::string_view domain, Posterior& fitted) {
  const Calibration there = start.with(domain, {.estimates = fitted.estimates, .absorbed = fitted.absorbed});
  std::set<std::uint32_t> absorbed(fitted.absorbed.begin(), fitted.absorbed.end());
  for (const Traced& error : errors.under(there.tracing_doubt(domain))) {
    for (const auto& [parameter, slope] : error.slopes()) {
      if (slope != 0 && parameter->domain() != domain) absorbed.insert(fingerprint_of_key(parameter->key));
    }
  }
  fitted.absorbed.assign(absorbed.begin(), absorbed.end());
}

/// Errors beyond this count less and less, where a table has wild rows.
constexpr double kTameError = 0.1;

Traced tamed(const Traced& error) {
  const double ratio = error.value() / kTameError;
  return Traced::chain(kTameError * std::asinh(ratio), 1 / std::hypot(1, ratio), error);
}

/// Gives residuals their true errors back, with the little weight that the fit gave them.
void untame(std::vector<Residual>& residuals) {
  for (Residual& residual : residuals) {
    const double before = robust_weight(residual, residual.error.value());
    const double ratio = residual.error.value() / kTameError;
    residual.error = Traced::chain(kTameError * std::sinh(ratio), std::cosh(ratio), residual.error);
    residual.weight *= before / std::pow(std::cosh(ratio), 2) / robust_weight(residual, residual.error.value());
  }
}

/// A rough fit under the spreads so far shows what they should be. The fit then goes on under those.
FitResult fit_with_spreads(const FigureErrors& errors, const Calibration& start, const TableKind& kind, bool learns,
                           const std::function<void()>& each_evaluation) {
  constexpr double kRoughGain = 5;
  const std::string_view domain = kind.domain;
  Posterior prior = start.posterior(domain);
  const auto evaluate = [&](const std::vector<Posterior::Estimate>& point) {
    const Calibration there = start.with(domain, {.estimates = point, .spread_scales = prior.spread_scales});
    std::vector<Residual> residuals;
    for (Traced& error : errors.under(there.tracing(domain))) {
      const std::size_t f = residuals.size();
      residuals.push_back({kind.has_wild_rows ? tamed(error) : std::move(error), errors.figures()[f].measured->sd,
                           errors.pooled_weight(f)});
    }
    if (each_evaluation) each_evaluation();
    return residuals;
  };
  if (kind.has_wild_rows) {
    // Their steps have kinks, where the critical path changes, and the last of the gain is slow to come.
    constexpr double kGainForFigure = 5e-3;
    FitResult fit = fit_parameters(
        prior, evaluate,
        {.least_gain = Search().least_gain + kGainForFigure * static_cast<double>(errors.figures().size())});
    untame(fit.residuals);
    return fit;
  }
  if (!learns) return fit_parameters(prior, evaluate);
  // A step's gain is summed over the figures, so on a very large table the same gain is a far smaller move.
  constexpr double kLargeTable = 2000;
  constexpr double kGainPerFigure = 1e-3;
  const double slack = kGainPerFigure * std::max(0.0, static_cast<double>(errors.figures().size()) - kLargeTable);
  const Posterior rough = fit_parameters(prior, evaluate, {.least_gain = kRoughGain * (1 + slack)}).posterior;
  const SpreadScales scales = learn_spread_scales(rough);
  prior = with_spread_scales(prior, scales);
  return fit_parameters(
      prior, evaluate,
      {.start = with_spread_scales(rough, scales).estimates, .least_gain = Search().least_gain + slack});
}

}  // namespace

DomainFit fit_domain(const Calibration& start, const TableKind& kind, std::span<const Case* const> cases,
                     const std::function<void()>& each_evaluation) {
  // Fewer say little of any spread.
  constexpr std::size_t kFewestRowsForSpreads = 30;
  const std::string_view domain = kind.domain;
  const FigureErrors errors(cases);
  FitResult fit = fit_with_spreads(errors, start, kind, kind.learns_spreads && cases.size() >= kFewestRowsForSpreads,
                                   each_evaluation);
  std::vector<FittedFigure> figures = errors.figures();
  learn_residual_spreads(start, domain, fit, figures);
  if (kind.builds_on_others) add_absorbed(errors, start, domain, fit.posterior);
  for (FittedFigure& figure : figures)
    figure.noise = std::max(figure.measured->sd, start.residual_sd(domain, figure.measured->field, 0));
  std::vector<std::uint32_t>& prints = fit.posterior.measurements;
  std::ranges::set_union(std::exchange(prints, {}), sorted_fingerprints(cases), std::back_inserter(prints));
  return {start.with(domain, std::move(fit.posterior)), std::move(figures), fit.converged};
}

DomainFit fit_domain_without_wild_rows(const Calibration& start, const TableKind& kind,
                                       std::span<const Case* const> cases,
                                       const std::function<void()>& each_evaluation) {
  constexpr double kWildSds = 5;
  constexpr double kWildFactor = 8;
  DomainFit fit = fit_domain(start, kind, cases, each_evaluation);
  std::vector<const Case*> wild;
  for (const FittedFigure& figure : fit.figures) {
    const double least = std::max(kWildSds * std::hypot(figure.noise, figure.held_out_sd), std::log(kWildFactor));
    if (figure.measured == figure.source->measured.data() && std::abs(figure.held_out_error) > least)
      wild.push_back(figure.source);
  }
  if (wild.empty() || 2 * wild.size() >= cases.size()) return fit;
  std::vector<const Case*> rest(cases.begin(), cases.end());
  std::erase_if(rest, [&](const Case* each) { return std::ranges::find(wild, each) != wild.end(); });
  fit = fit_domain(start, kind, rest, each_evaluation);
  const FigureErrors of_wild(wild);
  const std::vector<Traced> errors = of_wild.under(fit.calibration.tracing(""));
  for (std::size_t f = 0; f < errors.size(); ++f) {
    const FittedFigure& figure = of_wild.figures()[f];
    fit.figures.push_back(
        {figure.source, figure.measured, errors[f].value(), errors[f].value(), 0, figure.measured->sd, true});
  }
  return fit;
}

std::vector<std::uint32_t> sorted_fingerprints(std::span<const Case* const> cases) {
  std::set<std::uint32_t> prints;
  for (const Case* each : cases) prints.insert(fingerprint(*each));
  return {prints.begin(), prints.end()};
}

std::size_t count_fitted(const Posterior& posterior, std::span<const Case> cases) {
  return std::count_if(cases.begin(), cases.end(), [&](const Case& each) {
    return std::binary_search(posterior.measurements.begin(), posterior.measurements.end(), fingerprint(each));
  });
}

}  // namespace epochcast::studies
