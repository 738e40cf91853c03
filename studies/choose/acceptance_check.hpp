#pragma once

#include <span>
#include <string_view>

#include "core/input/input.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// Whether more of the figure is better.
inline bool is_rate(std::string_view figure) { return figure.ends_with("_per_s"); }

/// The longest time, or the lowest rate, that passes.
inline double acceptance_limit(std::string_view figure, double expected, double tolerance_percent) {
  return expected * (1 + (is_rate(figure) ? -tolerance_percent : tolerance_percent) / 100);
}

/// Checks measured rows against the lines of an acceptance table. Nothing is predicted.
///
/// A row counts for a line if it is of the same workload, collective or access, and of the same size. The median of
/// those rows is held against the limit. The result has `rows`, one for each line with its `status`, a sentence in
/// `missed` for each that failed or that no row measures, and `passed`.
Json check_acceptance(std::span<const Input> lines, std::span<const Input> measured);

}  // namespace epochcast::studies
