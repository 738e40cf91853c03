#pragma once

#include <nlohmann/json.hpp>
#include <span>

#include "core/fit/calibration.hpp"
#include "core/notes.hpp"
#include "core/parallel.hpp"
#include "studies/calibration/stored_rows.hpp"

namespace epochcast::studies {

struct Calibrated {
  Calibration calibration;
  /// For each kind of table, the report of studies/calibration/fit_report.hpp. Also the rows that were skipped.
  Json report;
};

/// Fits to measured rows of any kinds, on top of `start`.
///
/// The rows are the user's own: they join any that `start` has, and move nothing that others measured. But where
/// `start` is not the shipped calibration and has no fit of their domains, there is nothing to protect, and they are
/// pooled.
Calibrated calibrate(std::span<const Input> rows, const Calibration& start, Notes& notes,
                     const Progress& progress = {});

/// Pools the rows with those of `start`, so that they move every term. This is how the shipped calibration is made.
Calibrated calibrate_pooled(std::span<const Input> rows, const Calibration& start, Notes& notes,
                            const Progress& progress = {});

/// Fits these rows as the user's own, in place of any that `start` has.
Calibration fit_own_rows(std::span<const StoredRow> rows, const Calibration& start);

/// Fits the rows that a calibration holds once more, as they were fitted.
Calibrated calibrate_again(const Calibration& calibration, Notes& notes, const Progress& progress = {});

/// Whether calibrate() would pool rows of these kinds.
bool pools_rows(const Calibration& start, std::span<const CaseSet> sets);

/// The rows of the calibration's own fits.
std::vector<StoredRow> own_rows(const Calibration& calibration);

}  // namespace epochcast::studies
