#include "studies/explore/shared_draws.hpp"

#include <random>

#include "core/fit/posterior.hpp"

namespace epochcast::studies {
namespace {

Draws standard_normals(const Parameter& parameter, std::size_t count, std::uint64_t seed) {
  std::mt19937_64 random(parameter.key + seed);
  std::normal_distribution<double> normal;
  Draws draws(count);
  for (double& draw : draws) draw = normal(random);
  return draws;
}

}  // namespace

SharedDraws::SharedDraws(Calibration calibration, std::span<const Traced> figures, std::size_t count,
                         std::uint64_t seed)
    : centre_(std::move(calibration)), count_(count) {
  const auto draw_fitted = [&](std::string_view domain) {
    const Posterior& posterior = centre_.posterior(domain);
    std::vector<Draws> fitted;
    std::unordered_set<std::uint64_t> seen;
    for (const auto& [parameter, value] : posterior.estimates) {
      values_[domain].emplace_back(parameter, value);
      // An own fit's estimate is independent of the one that it stands in for.
      fitted.push_back(standard_normals(*parameter, count, seen.insert(parameter->key).second ? seed : ~seed));
    }
    const Covariance covariance(posterior);
    std::vector<double> offset(fitted.size());
    for (std::size_t draw = 0; draw < count; ++draw) {
      for (std::size_t i = 0; i < fitted.size(); ++i) offset[i] = fitted[i][draw];
      offset = covariance.correlate(offset);
      for (std::size_t i = 0; i < fitted.size(); ++i) fitted[i][draw] = offset[i];
    }
    for (std::size_t i = 0; i < fitted.size(); ++i)
      offsets_[posterior.estimates[i].parameter->key] = std::move(fitted[i]);
  };
  const auto draw_all_of = [&](const Traced& figure) {
    for (const Traced::Slope& slope : figure.slopes()) {
      const Parameter& parameter = *slope.parameter;
      if (values_.try_emplace(parameter.domain()).second) draw_fitted(parameter.domain());
      if (offsets_.contains(parameter.key)) continue;
      values_[parameter.domain()].emplace_back(&parameter, 0);
      offsets_[parameter.key] = Draws(standard_normals(parameter, count, seed) * parameter.prior_sd);
    }
  };
  for (const Traced& figure : figures) {
    draw_all_of(figure);
    for (const Traced::Slope& slope : figure.slopes()) depended_on_.insert(slope.parameter->key);
  }

  // The user's own parameters also move to make up for the draws of the shared ones.
  std::vector<std::pair<std::uint64_t, Draws>> own;
  for (const std::string& domain : centre_.domains()) {
    const OwnFit* fit = centre_.own_fit(domain);
    if (fit == nullptr || !values_.contains(domain)) continue;
    const Calibration doubting = centre_.tracing_doubt(domain);
    for (const Posterior::Estimate& each : fit->shifts) {
      const Traced untangled = doubting.untangled(Traced(0, {{each.parameter, 1}}));
      draw_all_of(untangled);
      own.emplace_back(each.parameter->key, shift(untangled));
    }
  }
  for (auto& [key, draws] : own) offsets_[key] = std::move(draws);
}

Calibration SharedDraws::calibration(std::size_t draw) const {
  Calibration drawn = centre_;
  for (const auto& [domain, values] : values_) {
    std::vector<Posterior::Estimate> estimates;
    for (const auto& [parameter, value] : values) {
      const bool moves = domain == "runs" || domain == "transformers" || depended_on_.contains(parameter->key);
      estimates.push_back({parameter, value + (moves ? offsets_.at(parameter->key)[draw] : 0)});
    }
    drawn = drawn.with_values(domain, std::move(estimates));
  }
  return drawn;
}

Draws SharedDraws::shift(const Traced& figure, std::string_view prefix) const {
  Draws sum(count_);
  for (const auto& [parameter, slope] : figure.slopes()) {
    if (parameter->name.starts_with(prefix)) sum += slope * offsets_.at(parameter->key);
  }
  return sum;
}

}  // namespace epochcast::studies
