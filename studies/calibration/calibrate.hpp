#pragma once

#include <nlohmann/json.hpp>
#include <span>

#include "core/fit/calibration.hpp"
#include "core/notes.hpp"
#include "core/parallel.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

struct Calibrated {
  Calibration calibration;
  /// For each kind of table: its errors in the fit, the parameters that it identifies, those that it cannot separate,
  /// and its outliers. Also the rows that were skipped.
  Json report;
};

/// Fits to measured rows of any kinds, with `start` as the prior.
Calibrated calibrate(std::span<const Input> rows, const Calibration& start, Notes& notes,
                     const Progress& progress = {});

}  // namespace epochcast::studies
