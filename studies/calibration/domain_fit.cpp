#include "studies/calibration/domain_fit.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/fit/hold_out.hpp"
#include "core/interval.hpp"
#include "studies/tables/cases.hpp"

namespace epochcast::studies {
namespace {

/// A time of zero has no logarithm.
constexpr double kLeastPrediction = 1e-12;

/// The least spread that, added to the parameters' own, puts 90% of the held-out errors inside their 90% intervals.
/// It is pooled with the spread so far, which counts as ten figures.
double unexplained_sd(const std::vector<const DomainFit::Figure*>& figures, double so_far) {
  constexpr double kWeightSoFar = 10;
  std::vector<double> needed;
  needed.reserve(figures.size());
  for (const DomainFit::Figure* figure : figures) {
    needed.push_back(
        std::max(0.0, std::pow(figure->held_out_error / kNinetyPercent, 2) - std::pow(figure->held_out_sd, 2)));
  }
  const auto count = static_cast<double>(needed.size());
  // A new figure falls below the k-th smallest of n with the probability k / (n + 1), not k / n.
  const auto ninth_decile =
      needed.begin() + static_cast<std::ptrdiff_t>(std::min(count, std::ceil(0.9 * (count + 1)))) - 1;
  std::nth_element(needed.begin(), ninth_decile, needed.end());
  return std::sqrt((count * *ninth_decile + kWeightSoFar * so_far * so_far) / (count + kWeightSoFar));
}

}  // namespace

DomainFit fit_domain(const Calibration& start, std::string_view domain, std::span<const Case* const> cases,
                     const std::function<void()>& each_evaluation) {
  std::vector<DomainFit::Figure> figures;
  std::vector<std::size_t> owners;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    for (const Measured& measured : cases[i]->measured) {
      if (!measured.fitted) continue;
      figures.push_back({cases[i], &measured});
      owners.push_back(i);
    }
  }
  FitResult fit = fit_parameters(start.posterior(domain), [&](const std::vector<Posterior::Estimate>& point) {
    const std::vector<Answer> answers = answer_cases(cases, start.with(domain, {point}).tracing(domain), false);
    std::vector<Residual> residuals;
    residuals.reserve(figures.size());
    for (std::size_t f = 0; f < figures.size(); ++f) {
      const Measured& measured = *figures[f].measured;
      const Traced predicted = max(answers[owners[f]].fields.at(measured.field), kLeastPrediction);
      residuals.push_back({log(predicted / measured.value), measured.sd, measured.weight});
    }
    if (each_evaluation) each_evaluation();
    return residuals;
  });

  // A sample of a large table says as much about the spread as all of it.
  constexpr std::size_t kMostHeldOut = 3000;
  const std::size_t stride = cases.size() / kMostHeldOut + 1;
  const Calibration fitted = start.with(domain, fit.posterior);
  const auto variance = [&](const Traced& x) { return fitted.variance(x, domain); };
  std::map<std::string, std::vector<const DomainFit::Figure*>> by_field;
  for (std::size_t f = 0; f < figures.size(); ++f)
    figures[f].error = figures[f].held_out_error = fit.residuals[f].error.value();
  for (std::size_t i = 0; i < cases.size(); i += stride) {
    const auto [first, last] = std::equal_range(owners.begin(), owners.end(), i);
    std::size_t f = first - owners.begin();
    for (const HeldOut& held_out : hold_out(std::span(fit.residuals).subspan(f, last - first), variance)) {
      figures[f].held_out_error = held_out.error;
      figures[f].held_out_sd = held_out.sd;
      by_field[figures[f].measured->field].push_back(&figures[f]);
      ++f;
    }
  }
  for (const auto& [field, sample] : by_field) {
    fit.posterior.residual_sd[field] =
        unexplained_sd(sample, start.residual_sd(domain, field, sample.front()->measured->sd));
  }
  std::vector<std::uint32_t>& prints = fit.posterior.measurements;
  for (const Case* each : cases) prints.push_back(fingerprint(*each));
  std::sort(prints.begin(), prints.end());
  prints.erase(std::unique(prints.begin(), prints.end()), prints.end());
  return {start.with(domain, std::move(fit.posterior)), std::move(figures), fit.converged};
}

std::size_t count_fitted(const Posterior& posterior, std::span<const Case> cases) {
  return std::count_if(cases.begin(), cases.end(), [&](const Case& each) {
    return std::binary_search(posterior.measurements.begin(), posterior.measurements.end(), fingerprint(each));
  });
}

}  // namespace epochcast::studies
