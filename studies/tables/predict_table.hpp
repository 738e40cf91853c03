#pragma once

#include <span>

#include "core/fit/calibration.hpp"
#include "core/parallel.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// A result for each row, in order, with its `id`. A row that cannot be predicted has `error` instead.
Json predict_table(std::span<const Input> rows, const Calibration& calibration, const Progress& progress = {});

}  // namespace epochcast::studies
