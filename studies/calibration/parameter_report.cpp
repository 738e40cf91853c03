#include "studies/calibration/parameter_report.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

namespace epochcast::studies {
namespace {

std::string_view term_of(const Parameter& parameter) {
  return std::string_view(parameter.name).substr(parameter.name.rfind('.') + 1);
}

/// The estimates of `before` come first in `after`.
Json compare_posteriors(const Posterior& before, const Posterior& after) {
  constexpr double kInseparable = 0.85;
  const std::vector<double> earlier = Covariance(before).variances();
  const Covariance covariance(after);
  const std::vector<double> variances = covariance.variances();
  std::vector<double> information(variances.size());
  for (const auto& [row, column, value] : after.information) information[row] += row == column ? value : 0;
  std::vector<double> sd;
  std::vector<bool> narrowed;
  Json parameters = Json::array();
  Json pairs = Json::array();
  for (std::size_t i = 0; i < after.estimates.size(); ++i) {
    const auto& [parameter, value] = after.estimates[i];
    sd.push_back(std::sqrt(variances[i]));
    const bool old = i < before.estimates.size();
    const double sd_before = old ? std::sqrt(earlier[i]) : parameter->prior_sd;
    const double value_before = old ? before.estimates[i].value : 0;
    narrowed.push_back(sd[i] < 0.98 * sd_before);
    if (!narrowed[i] && std::abs(value - value_before) < 0.02) continue;
    parameters.push_back({{"name", parameter->name},
                          {"factor", std::exp(value)},
                          {"factor_before", std::exp(value_before)},
                          {"sd", sd[i]},
                          {"sd_before", sd_before},
                          {"identified", sd[i] < 0.5 * parameter->prior_sd}});
    // Knowing one other parameter cannot leave less doubt than knowing them all.
    const double given_all = 1 / (information[i] + std::pow(parameter->prior_sd, -2));
    if (!narrowed[i] || given_all > (1 - kInseparable * kInseparable) * variances[i]) continue;
    const std::vector<double> column = covariance.column(i);
    for (std::size_t j = 0; j < i; ++j) {
      // Effects that add up to one term, for a family and for its member, trade off by design.
      const Parameter& other = *after.estimates[j].parameter;
      const double correlation = column[j] / (sd[i] * sd[j]);
      if (!narrowed[j] || std::abs(correlation) < kInseparable || term_of(other) == term_of(*parameter)) continue;
      pairs.push_back({{"first", other.name}, {"second", parameter->name}, {"correlation", correlation}});
    }
  }
  return {{"parameters", std::move(parameters)}, {"inseparable", std::move(pairs)}};
}

}  // namespace

Json report_parameters(const Calibration& before, const Calibration& after, std::string_view domain) {
  const OwnFit* own = after.own_fit(domain);
  if (own == nullptr) return compare_posteriors(before.posterior(domain), after.posterior(domain));
  Posterior unshifted;
  Posterior shifted = posterior_from_slopes(own->shifts, own->slopes);
  for (auto& [parameter, value] : shifted.estimates) {
    unshifted.estimates.push_back({parameter, before.effect(parameter->name, parameter->prior_sd).value()});
    value += unshifted.estimates.back().value;
  }
  return compare_posteriors(unshifted, shifted);
}

}  // namespace epochcast::studies
