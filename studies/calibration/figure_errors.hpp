#pragma once

#include <span>
#include <vector>

#include "studies/tables/table_kind.hpp"

namespace epochcast::studies {

/// One measured figure in a fit.
struct FittedFigure {
  const Case* source;
  const Measured* measured;
  double error = 0;           ///< log(predicted / measured) in the fit.
  double held_out_error = 0;  ///< The same had its row been left out, to first order.
  double held_out_sd = 0;     ///< What the parameters' uncertainty alone would then have been.
  double noise = 0;           ///< The log error that the fit expected of it.
  bool set_aside = false;     ///< It contradicts the others, and had no part in the fit.
  bool surprising = false;    ///< It is far from what they imply, but may be right, and was kept.
};

/// The errors of some cases' fitted figures. Cases of one configuration are simulated once.
class FigureErrors {
 public:
  explicit FigureErrors(std::span<const Case* const> cases);

  /// In the order of the cases.
  [[nodiscard]] const std::vector<FittedFigure>& figures() const { return figures_; }
  /// log(predicted / measured) of each figure, with the slopes that the calibration traces.
  [[nodiscard]] std::vector<Traced> under(const Calibration& calibration) const;
  /// A figure's weight among rows from many sources. The repeats of a configuration count as one, and the rows of one
  /// source share errors.
  [[nodiscard]] double pooled_weight(std::size_t figure) const { return links_[figure].weight; }

 private:
  struct Link {
    std::size_t answer;  ///< Index into `distinct_`.
    double weight;
  };

  std::vector<const Case*> distinct_;
  std::vector<FittedFigure> figures_;
  std::vector<Link> links_;  ///< One for each figure.
};

}  // namespace epochcast::studies
