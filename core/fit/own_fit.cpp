#include "core/fit/own_fit.hpp"

#include <fmt/format.h>

#include <Eigen/SparseCore>
#include <nlohmann/json.hpp>
#include <unordered_map>
#include <utility>

#include "core/fit/stored_numbers.hpp"

namespace epochcast::core {

OwnFit OwnFit::from_json(const Input& input) {
  input.allow({"parameters", "slopes", "measurements", "machines", "facts"});
  OwnFit fit{.measurements = parse_fingerprints(input, "measurements"), .facts = input.find("facts").value_or(Input())};
  std::vector<const Parameter*> parameters;
  for (const Input& item : input.at("parameters").items()) {
    item.allow({"name", "prior_sd", "shift"});
    parameters.push_back(&Parameter::named(item.at("name").text(), log_spread(item.at("prior_sd"), Sign::kPositive)));
    if (const auto shift = item.find("shift")) fit.shifts.push_back({parameters.back(), log_effect(*shift)});
  }
  for (const Input& row : input.at("slopes").items()) {
    std::vector<Traced::Slope> slopes;
    for (const auto& [index, slope] : parse_sparse_row(row, parameters.size()))
      slopes.push_back({parameters[index], slope});
    fit.slopes.emplace_back(0, std::move(slopes));
  }
  for (const auto& [name, kind] : input.find("machines").value_or(Input()).members())
    fit.machines.push_back({name, kind.text()});
  return fit;
}

Json OwnFit::to_json() const {
  Json parameters = Json::array();
  std::unordered_map<std::uint64_t, std::size_t> indices;
  const auto index_of = [&](const Parameter& parameter) {
    const auto [found, fresh] = indices.try_emplace(parameter.key, parameters.size());
    if (fresh) parameters.push_back({{"name", parameter.name}, {"prior_sd", parameter.prior_sd}});
    return found->second;
  };
  for (const auto& [parameter, shift] : shifts) {
    const std::size_t index = index_of(*parameter);
    parameters[index]["shift"] = significant(shift, 6);
  }
  Json rows = Json::array();
  for (const Traced& row : slopes) {
    std::vector<std::string> entries;
    for (const auto& [parameter, slope] : row.slopes())
      entries.push_back(fmt::format("{}:{:.5g}", index_of(*parameter), slope));
    rows.push_back(fmt::to_string(fmt::join(entries, " ")));
  }
  Json file = Json::object();
  if (!facts.json().empty()) file["facts"] = facts.json();
  for (const auto& [name, kind] : machines) file["machines"][name] = kind;
  file["parameters"] = std::move(parameters);
  file["slopes"] = std::move(rows);
  file["measurements"] = fmt::format("{:x}", fmt::join(measurements, " "));
  return file;
}

Posterior posterior_from_slopes(std::vector<Posterior::Estimate> estimates, std::span<const Traced> slopes) {
  std::unordered_map<std::uint64_t, int> columns;
  for (int j = 0; j < std::ssize(estimates); ++j) columns[estimates[j].parameter->key] = j;
  std::vector<Eigen::Triplet<double>> entries;
  for (int i = 0; i < std::ssize(slopes); ++i) {
    for (const auto& [parameter, slope] : slopes[i].slopes()) {
      if (const auto column = columns.find(parameter->key); column != columns.end())
        entries.emplace_back(i, column->second, slope);
    }
  }
  Posterior posterior{std::move(estimates)};
  if (entries.empty()) return posterior;
  Eigen::SparseMatrix<double> jacobian(std::ssize(slopes), std::ssize(posterior.estimates));
  jacobian.setFromTriplets(entries.begin(), entries.end());
  const Eigen::SparseMatrix<double> information = jacobian.transpose() * jacobian;
  for (std::uint32_t column = 0; column < posterior.estimates.size(); ++column) {
    for (Eigen::SparseMatrix<double>::InnerIterator entry(information, column); entry; ++entry) {
      const auto row = static_cast<std::uint32_t>(entry.row());
      if (row >= column) posterior.information.push_back({row, column, entry.value()});
    }
  }
  return posterior;
}

}  // namespace epochcast::core
