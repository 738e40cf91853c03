#include "core/fit/hold_out.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>

namespace epochcast::core {

std::vector<HeldOut> hold_out(std::span<const Residual> residuals,
                              const std::function<double(const Traced&)>& variance) {
  const auto count = static_cast<Eigen::Index>(residuals.size());
  if (count == 0) return {};
  Eigen::MatrixXd covariance(count, count);
  Eigen::VectorXd errors(count);
  Eigen::VectorXd weights(count);
  for (Eigen::Index i = 0; i < count; ++i) {
    errors(i) = residuals[i].error.value();
    weights(i) = robust_weight(residuals[i], errors(i));
    covariance(i, i) = variance(residuals[i].error);
    for (Eigen::Index j = 0; j < i; ++j) {
      covariance(i, j) = covariance(j, i) =
          (variance(residuals[i].error + residuals[j].error) - covariance(i, i) - covariance(j, j)) / 2;
    }
  }
  const Eigen::MatrixXd freed = (Eigen::MatrixXd::Identity(count, count) - covariance * weights.asDiagonal()).inverse();
  std::vector<HeldOut> result;
  result.reserve(count);
  for (Eigen::Index i = 0; i < count; ++i) {
    result.push_back({freed.row(i).dot(errors), std::sqrt(std::max(0.0, freed.row(i).dot(covariance.col(i))))});
  }
  return result;
}

}  // namespace epochcast::core
