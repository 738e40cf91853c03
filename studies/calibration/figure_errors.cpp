#include "studies/calibration/figure_errors.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "studies/tables/cases.hpp"

namespace epochcast::studies {
namespace {

/// The rows of one source share errors, so beyond a few dozen their weight grows as the root of their number.
double weight_in_source(double configurations) {
  constexpr double kIndependentRows = 50;
  return std::min(1.0, std::sqrt(kIndependentRows / configurations));
}

}  // namespace

FigureErrors::FigureErrors(std::span<const Case* const> cases) {
  std::unordered_map<std::string_view, std::size_t> of_configuration;
  std::vector<std::size_t> predicted_by;
  std::vector<double> repeats;
  std::map<std::string_view, double> of_source;
  for (const Case* each : cases) {
    std::size_t index = distinct_.size();
    if (!each->configuration.empty()) index = of_configuration.try_emplace(each->configuration, index).first->second;
    if (index == distinct_.size()) {
      distinct_.push_back(each);
      repeats.push_back(0);
      ++of_source[each->source];
    }
    predicted_by.push_back(index);
    ++repeats[index];
  }
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const double shared = cases[i]->source.empty() ? 1 : weight_in_source(of_source[cases[i]->source]);
    for (const Measured& measured : cases[i]->measured) {
      if (!measured.fitted) continue;
      figures_.push_back({cases[i], &measured});
      links_.push_back({predicted_by[i], measured.weight * shared / repeats[predicted_by[i]]});
    }
  }
}

std::vector<Traced> FigureErrors::under(const Calibration& calibration) const {
  // A time of zero has no logarithm.
  constexpr double kLeastPrediction = 1e-12;
  const std::vector<Answer> answers = answer_cases(distinct_, calibration, false);
  std::vector<Traced> errors;
  errors.reserve(figures_.size());
  for (std::size_t f = 0; f < figures_.size(); ++f) {
    const Measured& measured = *figures_[f].measured;
    errors.push_back(log(max(answers[links_[f].answer].fields.at(measured.field), kLeastPrediction) / measured.value));
  }
  return errors;
}

}  // namespace epochcast::studies
