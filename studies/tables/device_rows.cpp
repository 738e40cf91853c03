#include "studies/tables/device_rows.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/interval.hpp"

namespace epochcast::studies {

Precision precision_of_row(const Input& row) {
  return row.has("precision") ? parse_precision(row.at("precision")) : Precision::kFp32;
}

Pending answered(Answer answer) {
  return {{}, [ready = std::move(answer)](std::span<const Timeline> /*none*/) { return ready; }};
}

void report_field(Answer& answer, const std::string& field, const Calibration& calibration, std::string_view domain) {
  constexpr double kUnfittedSd = 0.3;
  const Traced& value = answer.fields.at(field);
  const Traced logarithm = log(value);
  double variance = std::pow(calibration.residual_sd(domain, field, kUnfittedSd), 2);
  for (const std::string_view each : {"layers", "networks"}) variance += calibration.variance(logarithm, each);
  answer.result[field] = value.value();
  answer.result["intervals"][field] = ninety_percent_interval(value.value(), variance);
  answer.result["warnings"] = Json::array();
}

std::vector<Fold> folds_by_key(const std::string& scheme, std::span<const std::string> keys, std::size_t most) {
  std::map<std::string_view, std::vector<std::size_t>> rows;
  for (std::size_t i = 0; i < keys.size(); ++i) rows[keys[i]].push_back(i);
  if (rows.size() < 2) return {};
  std::vector<Fold> folds(std::min(most, rows.size()), Fold{scheme});
  std::size_t next = 0;
  for (const auto& [key, members] : rows) {
    Fold& fold = folds[next++ % folds.size()];
    fold.left_out.insert(fold.left_out.end(), members.begin(), members.end());
  }
  for (Fold& fold : folds) fold.scored = fold.left_out;
  return folds;
}

}  // namespace epochcast::studies
