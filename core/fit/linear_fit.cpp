#include "core/fit/linear_fit.hpp"

#include <algorithm>
#include <cmath>

#include "core/fit/own_fit.hpp"

namespace epochcast::core {

LinearFit::LinearFit(std::span<const Residual> residuals) {
  std::vector<Traced> in_noise;
  std::vector<double> pull;
  in_noise.reserve(residuals.size());
  for (const Residual& residual : residuals) {
    const Traced& error = in_noise.emplace_back(residual.error * (std::sqrt(residual.weight) / residual.sd));
    for (const auto& [parameter, slope] : error.slopes()) {
      const auto [found, fresh] = indices_.try_emplace(parameter->key, estimates_.size());
      if (fresh) {
        estimates_.push_back({parameter, 0});
        pull.push_back(0);
      }
      pull[found->second] -= slope * error.value();
    }
  }
  covariance_ = std::make_unique<Covariance>(posterior_from_slopes(estimates_, in_noise));
  const std::vector<double> values = covariance_->times(pull);
  for (std::size_t i = 0; i < values.size(); ++i) estimates_[i].value = values[i];
}

HeldOut LinearFit::predict(const Traced& error) const {
  std::vector<double> gradient(estimates_.size());
  double value = error.value();
  double variance = 0;
  for (const auto& [parameter, slope] : error.slopes()) {
    if (const auto found = indices_.find(parameter->key); found != indices_.end()) {
      gradient[found->second] = slope;
      value += slope * estimates_[found->second].value;
    } else {
      variance += std::pow(slope * parameter->prior_sd, 2);
    }
  }
  for (const double part : covariance_->whiten(gradient)) variance += part * part;
  return {value, std::sqrt(variance)};
}

HeldOut LinearFit::without(const Residual& residual) const {
  constexpr double kLeastFreedom = 1e-9;
  const auto [error, sd] = predict(residual.error);
  const double freedom = std::max(1 - residual.weight * std::pow(sd / residual.sd, 2), kLeastFreedom);
  return {error / freedom, sd / std::sqrt(freedom)};
}

}  // namespace epochcast::core
