#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/fit/least_squares.hpp"
#include "studies/calibration/figure_errors.hpp"

namespace epochcast::studies {

/// One domain, fitted to some cases.
struct DomainFit {
  Calibration calibration;  ///< The start, with this domain replaced.
  std::vector<FittedFigure> figures;
  bool converged;
};

/// Pools the cases with the rows of `start`: they move every term of the kind's domain.
DomainFit fit_domain(const Calibration& start, const TableKind& kind, std::span<const Case* const> cases,
                     const std::function<void()>& each_evaluation = {});

/// The same, but a row whose first figure is wildly unlike what the others imply is set aside, and the fit repeated.
DomainFit fit_domain_without_wild_rows(const Calibration& start, const TableKind& kind,
                                       std::span<const Case* const> cases,
                                       const std::function<void()>& each_evaluation = {});

std::vector<std::uint32_t> sorted_fingerprints(std::span<const Case* const> cases);

/// How many of the cases this posterior was fitted to.
std::size_t count_fitted(const Posterior& posterior, std::span<const Case> cases);

}  // namespace epochcast::studies
