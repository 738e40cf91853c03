#include "core/fit/posterior.hpp"

#include <fmt/format.h>

#include <Eigen/SparseCholesky>
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/fit/stored_numbers.hpp"

namespace epochcast::core {

Posterior Posterior::from_json(const Input& input) {
  input.allow({"parameters", "residual_sd", "measurements", "spread_scales", "absorbed"});
  Posterior posterior;
  for (const Input& item : input.at("parameters").items()) {
    item.allow({"name", "value", "sd", "prior_sd", "information"});
    const double value = log_effect(item.at("value"));
    if (const auto information = item.find("information")) {
      const auto row = static_cast<std::uint32_t>(posterior.estimates.size());
      for (const auto& [column, entry] : parse_sparse_row(*information, row + 1))
        posterior.information.push_back({row, column, entry});
    }
    const double prior_sd = log_spread(item.at("prior_sd"), Sign::kPositive);
    posterior.estimates.push_back({&Parameter::named(item.at("name").text(), prior_sd), value});
  }
  if (const auto spreads = input.find("residual_sd")) {
    for (const auto& [field, sd] : spreads->members())
      posterior.residual_sd[field] = log_spread(sd, Sign::kNotNegative);
  }
  if (const auto scales = input.find("spread_scales")) {
    for (const auto& [kind, scale] : scales->members())
      posterior.spread_scales[kind] = log_spread(scale, Sign::kPositive);
  }
  posterior.measurements = parse_fingerprints(input, "measurements");
  posterior.absorbed = parse_fingerprints(input, "absorbed");
  return posterior;
}

Json Posterior::to_json() const {
  std::vector<std::vector<std::string>> rows(estimates.size());
  for (const Entry& entry : information) rows[entry.row].push_back(fmt::format("{}:{:.9g}", entry.column, entry.value));
  const std::vector<double> variances = Covariance(*this).variances();
  Json parameters = Json::array();
  for (std::size_t i = 0; i < estimates.size(); ++i) {
    parameters.push_back({{"name", estimates[i].parameter->name},
                          {"value", significant(estimates[i].value, 6)},
                          {"sd", significant(std::sqrt(variances[i]), 3)},
                          {"prior_sd", estimates[i].parameter->prior_sd},
                          {"information", fmt::to_string(fmt::join(rows[i], " "))}});
  }
  Json spreads = Json::object();
  for (const auto& [field, sd] : residual_sd) spreads[field] = significant(sd, 3);
  Json file = {{"parameters", std::move(parameters)},
               {"residual_sd", std::move(spreads)},
               {"measurements", fmt::format("{:x}", fmt::join(measurements, " "))}};
  for (const auto& [kind, scale] : spread_scales) file["spread_scales"][kind] = scale;
  if (!absorbed.empty()) file["absorbed"] = fmt::format("{:x}", fmt::join(absorbed, " "));
  return file;
}

struct Covariance::Factors {
  Eigen::SimplicialLLT<Eigen::SparseMatrix<double>> cholesky;
  Eigen::Index size;
};

Covariance::Covariance(const Posterior& posterior) : factors_(std::make_unique<Factors>()) {
  const auto size = factors_->size = static_cast<Eigen::Index>(posterior.estimates.size());
  if (size == 0) return;
  std::vector<Eigen::Triplet<double>> entries;
  entries.reserve(posterior.information.size() + size);
  for (const Posterior::Entry& entry : posterior.information)
    entries.emplace_back(entry.row, entry.column, entry.value);
  for (int i = 0; i < size; ++i) entries.emplace_back(i, i, std::pow(posterior.estimates[i].parameter->prior_sd, -2));
  Eigen::SparseMatrix<double> precision(size, size);
  precision.setFromTriplets(entries.begin(), entries.end());
  if (factors_->cholesky.compute(precision).info() != Eigen::Success) {
    throw InputError("calibration: parameters.information is not positive definite; calibrate again");
  }
}

Covariance::~Covariance() = default;

std::vector<double> Covariance::times(const std::vector<double>& vector) const {
  if (factors_->size == 0) return {};
  const Eigen::VectorXd result =
      factors_->cholesky.solve(Eigen::Map<const Eigen::VectorXd>(vector.data(), factors_->size));
  return {result.begin(), result.end()};
}

std::vector<double> Covariance::whiten(const std::vector<double>& vector) const {
  if (factors_->size == 0) return {};
  Eigen::VectorXd result =
      factors_->cholesky.permutationP() * Eigen::Map<const Eigen::VectorXd>(vector.data(), factors_->size);
  factors_->cholesky.matrixL().solveInPlace(result);
  return {result.begin(), result.end()};
}

std::vector<double> Covariance::correlate(const std::vector<double>& normals) const {
  if (factors_->size == 0) return {};
  // The permuted precision is U'U, so U^-1 z has the permuted covariance.
  const Eigen::VectorXd permuted =
      factors_->cholesky.matrixU().solve(Eigen::Map<const Eigen::VectorXd>(normals.data(), factors_->size));
  const Eigen::VectorXd result = factors_->cholesky.permutationPinv() * permuted;
  return {result.begin(), result.end()};
}

// Takahashi's recurrence finds the inverse where the factor has entries, from the last column to the first. The rows of
// one column are all neighbours of each other in the factor, so it never needs an entry that it has not kept.
std::vector<double> Covariance::variances() const {
  if (factors_->size == 0) return {};
  const Eigen::SparseMatrix<double> factor = factors_->cholesky.matrixL();
  const int* starts = factor.outerIndexPtr();  // Each column starts with its diagonal entry.
  const int* rows = factor.innerIndexPtr();
  std::vector<double> inverse(factor.nonZeros());
  Eigen::VectorXd below = Eigen::VectorXd::Zero(factors_->size);  // The present column, over its diagonal entry.
  Eigen::VectorXd product = below;
  Eigen::VectorXd diagonal(factors_->size);
  for (Eigen::Index column = factors_->size - 1; column >= 0; --column) {
    const int first = starts[column] + 1;
    const int end = starts[column + 1];
    const double pivot = factor.valuePtr()[first - 1];
    for (int at = first; at < end; ++at) below[rows[at]] = factor.valuePtr()[at] / pivot, product[rows[at]] = 0;
    for (int at = first; at < end; ++at) {
      const int row = rows[at];
      double sum = inverse[starts[row]] * below[row];
      for (int other = starts[row] + 1; other < starts[row + 1]; ++other) {
        sum += inverse[other] * below[rows[other]];
        product[rows[other]] += inverse[other] * below[row];
      }
      product[row] += sum;
    }
    double variance = 1 / (pivot * pivot);
    for (int at = first; at < end; ++at) {
      inverse[at] = -product[rows[at]];
      variance += product[rows[at]] * std::exchange(below[rows[at]], 0);
    }
    diagonal[column] = inverse[first - 1] = variance;
  }
  const Eigen::VectorXd result = factors_->cholesky.permutationPinv() * diagonal;
  return {result.begin(), result.end()};
}

std::vector<double> Covariance::column(std::size_t index) const {
  std::vector<double> unit(factors_->size);
  unit[index] = 1;
  return times(unit);
}

}  // namespace epochcast::core
