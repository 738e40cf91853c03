#include "studies/choose/odds.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

namespace epochcast::studies {
namespace {

/// A matrix that turns independent standard normal numbers into the figures' errors.
Eigen::MatrixXd root_of_covariance(std::span<const Traced> figures, const Calibration& calibration) {
  const auto count = static_cast<Eigen::Index>(figures.size());
  Eigen::MatrixXd covariance(count, count);
  for (Eigen::Index i = 0; i < count; ++i) {
    covariance(i, i) = calibration.variance(figures[i]);
    for (Eigen::Index j = 0; j < i; ++j) {
      covariance(i, j) = covariance(j, i) =
          (covariance(i, i) + covariance(j, j) - calibration.variance(figures[i] - figures[j])) / 2;
    }
  }
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(covariance);
  // Figures with one doubt make the matrix singular, and rounding must not set them apart.
  const Eigen::ArrayXd variances = solver.eigenvalues();
  const Eigen::VectorXd spreads = (variances > 1e-12 * variances.maxCoeff()).select(variances, 0).sqrt();
  return solver.eigenvectors() * spreads.asDiagonal();
}

}  // namespace

JointDraws::JointDraws(std::span<const Traced> figures, const Calibration& calibration, std::uint64_t seed) {
  const Eigen::MatrixXd root = root_of_covariance(figures, calibration);
  std::mt19937_64 random(seed);
  std::normal_distribution<double> normal;
  Eigen::VectorXd normals(root.cols());
  while (draws_.size() < kCount) {
    for (double& each : normals) each = normal(random);
    const Eigen::VectorXd errors = root * normals;
    for (const double sign : {1, -1}) {
      std::vector<double>& draw = draws_.emplace_back();
      for (const Traced& figure : figures) draw.push_back(figure.value() + sign * errors[std::ssize(draw)]);
    }
  }
}

std::vector<double> JointDraws::shares_largest() const {
  constexpr double kTie = 1e-9;
  std::vector<double> shares(draws_.front().size());
  for (const std::vector<double>& draw : draws_) {
    const auto wins = [least = std::ranges::max(draw) - kTie](double value) { return value >= least; };
    const auto winners = static_cast<double>(std::ranges::count_if(draw, wins));
    for (std::size_t i = 0; i < draw.size(); ++i) shares[i] += wins(draw[i]) ? 1 / winners : 0;
  }
  for (double& share : shares) share /= kCount;
  return shares;
}

double JointDraws::share_all_within(double limit) const {
  const auto within = [&](const std::vector<double>& draw) { return std::ranges::max(draw) <= limit; };
  return static_cast<double>(std::ranges::count_if(draws_, within)) / kCount;
}

// Before the measurements are known, the gap that they will give is normal about the present one, with the variance
// that they take away. It settles the matter if it lies far enough from zero for the variance that is left.
double chance_of_settling(double gap, double now, double after) {
  constexpr double kNormalAtSureEnough = 1.2815515655446004;
  const double needed = kNormalAtSureEnough * std::sqrt(after);
  const double spread = std::sqrt(std::max(0.0, now - after));
  if (spread == 0) return std::abs(gap) >= needed ? 1 : 0;
  const auto beyond = [&](double distance) { return std::erfc(distance / spread / std::numbers::sqrt2) / 2; };
  return beyond(needed - gap) + beyond(needed + gap);
}

}  // namespace epochcast::studies
