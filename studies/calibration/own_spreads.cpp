#include "studies/calibration/own_spreads.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fit/linear_fit.hpp"
#include "core/fit/stored_numbers.hpp"
#include "core/parallel.hpp"

namespace epochcast::studies {
namespace {

/// The squares of some standardised values, and how many of them were free to be large.
struct SpreadEvidence {
  double squares = 0, freedom = 0;
  double usual = 1;

  /// The usual spread counts as so many more values.
  [[nodiscard]] double spread(double usual_weight) const {
    return significant(std::sqrt((squares + usual_weight * usual * usual) / (freedom + usual_weight)), 3);
  }
};

/// A job that strays along one size is somewhat likelier to along the others. Three smooth runs are too few to show
/// that one is smoother than usual.
OwnSpreads::Roughness roughness_from(const std::array<SpreadEvidence, 3>& axes) {
  constexpr double kUsualWeight = 1.5;
  constexpr double kSharedPower = 0.4;
  constexpr double kMostRoughness = 20;
  SpreadEvidence all;
  for (const SpreadEvidence& axis : axes) all.squares += axis.squares, all.freedom += axis.freedom;
  OwnSpreads::Roughness roughness{};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    const SpreadEvidence own{axes[axis].squares, axes[axis].freedom, std::pow(all.spread(kUsualWeight), kSharedPower)};
    roughness[axis] = std::clamp(own.spread(kUsualWeight), 1.0, kMostRoughness);
  }
  return roughness;
}

double standard_deviations(const HeldOut& held_out, double noise) {
  return std::abs(held_out.error) / std::hypot(held_out.sd, noise);
}

}  // namespace

OwnSpreads OwnSpreads::learnt_from(std::span<const LinearFigure> figures) {
  constexpr int kRounds = 6;
  constexpr double kUsualNoiseWeight = 3;
  constexpr double kMostNoise = 2;
  OwnSpreads spreads;
  for (int round = 0; round < kRounds; ++round) {
    check_interrupt();
    const std::vector<Residual> residuals = spreads.residuals(figures);
    const LinearFit fit(residuals);
    std::map<std::string, SpreadEvidence> groups;
    for (std::size_t f = 0; f < figures.size(); ++f) {
      const auto [error, sd] = fit.predict(residuals[f].error);
      SpreadEvidence& evidence = groups[figures[f].group];
      // Only this share of the figure's variance is its group's.
      const double share = std::pow(spreads.noise(figures[f].group, figures[f].usual_noise) / residuals[f].sd, 2);
      evidence.usual = figures[f].usual_noise;
      evidence.squares += share * share * error * error;
      evidence.freedom += share * (1 - std::pow(sd / residuals[f].sd, 2));
    }
    std::map<std::string, std::array<SpreadEvidence, 3>> jobs;
    const std::vector<double> variances = fit.variances();
    for (std::size_t i = 0; i < variances.size(); ++i) {
      const auto& [parameter, value] = fit.estimates()[i];
      const std::optional<TrendAxis> trend = axis_of(*parameter);
      if (!trend) continue;
      SpreadEvidence& evidence = jobs[trend->job][trend->axis];
      evidence.squares += std::pow(value / spreads.smoothed(parameter)->prior_sd, 2);
      evidence.freedom += 1 - variances[i] / std::pow(parameter->prior_sd, 2);
    }
    for (const auto& [group, evidence] : groups)
      spreads.noise_[group] = std::min(evidence.spread(kUsualNoiseWeight), kMostNoise);
    for (const auto& [job, axes] : jobs) spreads.roughness_[job] = roughness_from(axes);
  }
  return spreads;
}

double OwnSpreads::noise(const std::string& group, double usual) const {
  const auto found = noise_.find(group);
  return found == noise_.end() ? usual : found->second;
}

double OwnSpreads::noise(const LinearFigure& figure) const {
  return std::hypot(noise(figure.group, figure.usual_noise), figure.sampling_sd);
}

OwnSpreads::Roughness OwnSpreads::roughness(const std::string& job) const {
  const auto found = roughness_.find(job);
  return found == roughness_.end() ? OwnJob().roughness : found->second;
}

double OwnSpreads::roughness_of(const Parameter& parameter) const {
  const std::optional<TrendAxis> trend = axis_of(parameter);
  return trend ? roughness(trend->job)[trend->axis] : 1;
}

const Parameter* OwnSpreads::roughened(const Parameter* parameter) const {
  const double factor = roughness_of(*parameter);
  return factor == 1 ? parameter : &Parameter::named(parameter->name, parameter->prior_sd * factor);
}

const Parameter* OwnSpreads::smoothed(const Parameter* parameter) const {
  const double factor = roughness_of(*parameter);
  return factor == 1 ? parameter : &Parameter::named(parameter->name, significant(parameter->prior_sd / factor, 9));
}

Residual OwnSpreads::residual(const LinearFigure& figure) const {
  std::vector<Traced::Slope> slopes = figure.error.slopes();
  for (Traced::Slope& each : slopes) each.parameter = roughened(each.parameter);
  return {{figure.error.value(), std::move(slopes)}, noise(figure)};
}

std::vector<Residual> OwnSpreads::residuals(std::span<const LinearFigure> figures) const {
  std::vector<Residual> all;
  all.reserve(figures.size());
  for (const LinearFigure& figure : figures) all.push_back(residual(figure));
  return all;
}

bool OwnSpreads::close_to(const OwnSpreads& other) const {
  const auto close = [](double a, double b) { return std::abs(std::log(a / b)) < 0.1; };
  return noise_.size() == other.noise_.size() &&
         std::ranges::all_of(noise_,
                             [&](const auto& each) { return close(each.second, other.noise(each.first, 1)); }) &&
         std::ranges::all_of(roughness_, [&](const auto& each) {
           return std::ranges::equal(each.second, other.roughness(each.first), close);
         });
}

std::vector<std::size_t> contradicting_figures(std::span<const LinearFigure> figures,
                                               std::span<const double> least_factors, bool learn_spreads) {
  constexpr double kSds = 4;
  constexpr std::size_t kFiguresForEachSuspect = 20;
  const auto contradicts = [&](std::size_t f, const HeldOut& held_out, double noise) {
    return standard_deviations(held_out, noise) > kSds && std::abs(held_out.error) > std::log(least_factors[f]);
  };
  // One wild figure makes its neighbours look wrong too, but less so than itself.
  const std::vector<Residual> residuals = OwnSpreads().residuals(figures);
  const LinearFit with_all(residuals);
  std::vector<HeldOut> held_out;
  std::vector<std::size_t> suspects;
  for (std::size_t f = 0; f < figures.size(); ++f) {
    held_out.push_back(with_all.without(residuals[f]));
    suspects.push_back(f);
  }
  std::ranges::stable_sort(suspects, std::greater(),
                           [&](std::size_t f) { return standard_deviations(held_out[f], residuals[f].sd); });
  suspects.resize(std::min(suspects.size(), figures.size() / kFiguresForEachSuspect + 1));
  std::erase_if(suspects, [&](std::size_t f) { return !contradicts(f, held_out[f], residuals[f].sd); });
  if (suspects.empty()) return {};

  std::vector<LinearFigure> rest;
  for (std::size_t f = 0; f < figures.size(); ++f) {
    if (std::ranges::find(suspects, f) == suspects.end()) rest.push_back(figures[f]);
  }
  const OwnSpreads spreads = learn_spreads ? OwnSpreads::learnt_from(rest) : OwnSpreads();
  const LinearFit with_rest(spreads.residuals(rest));
  std::erase_if(suspects, [&](std::size_t f) {
    const Residual residual = spreads.residual(figures[f]);
    return !contradicts(f, with_rest.predict(residual.error), residual.sd);
  });
  return suspects;
}

}  // namespace epochcast::studies
