#pragma once

#include <functional>
#include <span>

#include "studies/calibration/domain_fit.hpp"

namespace epochcast::studies {

/// Fits a user's cases on top of `start`, whose own fit of the kind's domain it replaces. They move only the user's own
/// parameters. It learns their noise, and sets aside the figures that contradict the rest.
///
/// `expected` has each case's answer under `start`, with its report.
DomainFit fit_own_domain(const Calibration& start, const TableKind& kind, std::span<const Case* const> cases,
                         std::span<const Answer> expected, const std::function<void()>& each_evaluation = {});

/// The calibration as it would be if the cases were measured too, and came out as it predicts. No value moves, and the
/// doubt shrinks.
Calibration after_measuring(const Calibration& calibration, const TableKind& kind, std::span<const Case* const> cases);

}  // namespace epochcast::studies
