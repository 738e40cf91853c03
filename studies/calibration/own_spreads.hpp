#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/fit/least_squares.hpp"
#include "models/training/own_job.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// One of a user's figures, as a linear function of their own parameters.
struct LinearFigure {
  Traced error;            ///< Where every shift is 0. The spreads of its parameters are at a roughness of 1.
  std::string group;       ///< The figures of one group have one noise.
  double usual_noise = 0;  ///< What that is taken to be until the figures say more.
  double sampling_sd = 0;  ///< On top of it, for this figure alone.
};

/// How noisy a user's figures are, and how far each of their jobs strays from the model.
class OwnSpreads {
 public:
  using Roughness = decltype(OwnJob::roughness);

  /// The spreads under which the figures are most probable, by the fixed point of core/fit/spreads.hpp. The usual ones
  /// count as a few more figures, so a few rows move them little.
  static OwnSpreads learnt_from(std::span<const LinearFigure> figures);

  [[nodiscard]] double noise(const std::string& group, double usual) const;
  [[nodiscard]] double noise(const LinearFigure& figure) const;
  /// See OwnJob::roughness.
  [[nodiscard]] Roughness roughness(const std::string& job) const;

  /// The same parameter at these spreads, given at a roughness of 1; and the other way.
  [[nodiscard]] const Parameter* roughened(const Parameter* parameter) const;
  [[nodiscard]] const Parameter* smoothed(const Parameter* parameter) const;
  /// The figure under these spreads.
  [[nodiscard]] Residual residual(const LinearFigure& figure) const;
  [[nodiscard]] std::vector<Residual> residuals(std::span<const LinearFigure> figures) const;

  /// Whether none differs from the other's by more than a tenth.
  [[nodiscard]] bool close_to(const OwnSpreads& other) const;

 private:
  [[nodiscard]] double roughness_of(const Parameter& parameter) const;

  std::map<std::string, double> noise_;         ///< By group.
  std::map<std::string, Roughness> roughness_;  ///< By job.
};

/// The figures, if any, that contradict the rest: each lies over four standard deviations, and over its
/// `least_factors` entry, from what they imply. A call looks at the worst twentieth of them, and at least one.
std::vector<std::size_t> contradicting_figures(std::span<const LinearFigure> figures,
                                               std::span<const double> least_factors, bool learn_spreads);

}  // namespace epochcast::studies
