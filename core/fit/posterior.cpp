#include "core/fit/posterior.hpp"

#include <fmt/format.h>

#include <Eigen/SparseCholesky>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "core/input/text.hpp"

namespace epochcast::core {
namespace {

double significant(double x, int digits) { return parse_number(fmt::format("{:.{}g}", x, digits)).value_or(0); }

double log_spread(const Input& sd, Sign sign) {
  constexpr double kWidestSpread = 50;
  if (sd.number(sign) > kWidestSpread) sd.fail("is the spread of a logarithm, and must be at most 50");
  return sd.number(sign);
}

/// "column:value column:value ...", which keeps a file of thousands of entries short and quick to read.
void parse_information_row(const Input& text, std::uint32_t row, std::vector<Posterior::Entry>& into) {
  const std::string entries = text.text();
  if (entries.empty()) return;
  for (const std::string_view entry : split(entries, ' ')) {
    const std::size_t colon = entry.find(':');
    const std::optional<double> column = parse_number(entry.substr(0, colon));
    const std::optional<double> value = parse_number(entry.substr(colon + 1));
    if (colon == std::string_view::npos || !column || !value || *column < 0 || *column > row) {
      text.fail(quoted(entry) + " is not an earlier parameter's index, a colon and a number");
    }
    into.push_back({row, static_cast<std::uint32_t>(*column), *value});
  }
}

}  // namespace

Posterior Posterior::from_json(const Input& input) {
  constexpr double kLargestEffect = 50;
  input.allow({"parameters", "residual_sd", "measurements"});
  Posterior posterior;
  for (const Input& item : input.at("parameters").items()) {
    item.allow({"name", "value", "sd", "prior_sd", "information"});
    const double value = item.at("value").number(Sign::kAny);
    if (std::abs(value) > kLargestEffect) item.fail("value", "is a logarithm, and must lie between -50 and 50");
    if (const auto row = item.find("information")) {
      parse_information_row(*row, posterior.estimates.size(), posterior.information);
    }
    const double prior_sd = log_spread(item.at("prior_sd"), Sign::kPositive);
    posterior.estimates.push_back({&Parameter::named(item.at("name").text(), prior_sd), value});
  }
  if (const auto spreads = input.find("residual_sd")) {
    for (const auto& [field, sd] : spreads->members())
      posterior.residual_sd[field] = log_spread(sd, Sign::kNotNegative);
  }
  const std::string prints = input.text_or("measurements", "");
  for (const std::string_view print : split(prints, ' ')) {
    std::uint32_t number = 0;
    if (print.empty()) continue;
    if (std::from_chars(print.data(), print.data() + print.size(), number, 16).ec != std::errc{}) {
      input.fail("measurements", quoted(print) + " is not a hexadecimal fingerprint");
    }
    posterior.measurements.push_back(number);
  }
  std::sort(posterior.measurements.begin(), posterior.measurements.end());
  return posterior;
}

Json Posterior::to_json() const {
  std::vector<std::vector<std::string>> rows(estimates.size());
  for (const Entry& entry : information) rows[entry.row].push_back(fmt::format("{}:{:.9g}", entry.column, entry.value));
  const Covariance covariance(*this);
  Json parameters = Json::array();
  for (std::size_t i = 0; i < estimates.size(); ++i) {
    parameters.push_back({{"name", estimates[i].parameter->name},
                          {"value", significant(estimates[i].value, 6)},
                          {"sd", significant(std::sqrt(covariance.column(i)[i]), 3)},
                          {"prior_sd", estimates[i].parameter->prior_sd},
                          {"information", fmt::to_string(fmt::join(rows[i], " "))}});
  }
  Json spreads = Json::object();
  for (const auto& [field, sd] : residual_sd) spreads[field] = significant(sd, 3);
  return {{"parameters", std::move(parameters)},
          {"residual_sd", std::move(spreads)},
          {"measurements", fmt::format("{:x}", fmt::join(measurements, " "))}};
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

std::vector<double> Covariance::correlate(const std::vector<double>& normals) const {
  if (factors_->size == 0) return {};
  // The permuted precision is U'U, so U^-1 z has the permuted covariance.
  const Eigen::VectorXd permuted =
      factors_->cholesky.matrixU().solve(Eigen::Map<const Eigen::VectorXd>(normals.data(), factors_->size));
  const Eigen::VectorXd result = factors_->cholesky.permutationPinv() * permuted;
  return {result.begin(), result.end()};
}

std::vector<double> Covariance::column(std::size_t index) const {
  std::vector<double> unit(factors_->size);
  unit[index] = 1;
  return times(unit);
}

}  // namespace epochcast::core
