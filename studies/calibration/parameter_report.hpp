#pragma once

#include "core/fit/calibration.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// The `parameters` of a domain that a fit moved or narrowed, and the pairs of them that trade off against each other
/// (`inseparable`).
Json report_parameters(const Calibration& before, const Calibration& after, std::string_view domain);

}  // namespace epochcast::studies
