#pragma once

#include <span>
#include <string_view>

#include "studies/calibration/domain_fit.hpp"

namespace epochcast::studies {

/// Learns how far each field strays beyond the doubt of the parameters, by leaving out each row to first order, and
/// then each machine. It sets the posterior's `residual_sd`, and the errors of the figures, which are in the order of
/// the fit's residuals. `start` is the calibration before the fit.
void learn_residual_spreads(const Calibration& start, std::string_view domain, FitResult& fit,
                            std::span<FittedFigure> figures);

}  // namespace epochcast::studies
