#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/fit/hold_out.hpp"

namespace epochcast::core {

/// The exact fit of residuals that are linear in their parameters, with normal noise. Each error is given where every
/// parameter is 0. It needs no simulation, so it can be repeated to try other spreads, or to leave rows out.
class LinearFit {
 public:
  explicit LinearFit(std::span<const Residual> residuals);

  [[nodiscard]] const std::vector<Posterior::Estimate>& estimates() const { return estimates_; }
  /// Of each estimate.
  [[nodiscard]] std::vector<double> variances() const { return covariance_->variances(); }

  /// The error at the estimates, and its doubt, for any error that is linear in the parameters.
  [[nodiscard]] HeldOut predict(const Traced& error) const;
  /// The same for one of the fitted residuals, had it been left out.
  [[nodiscard]] HeldOut without(const Residual& residual) const;

 private:
  std::vector<Posterior::Estimate> estimates_;
  std::unordered_map<std::uint64_t, std::size_t> indices_;
  std::unique_ptr<Covariance> covariance_;
};

}  // namespace epochcast::core
