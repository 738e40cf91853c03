#pragma once

#include <array>
#include <cmath>

namespace epochcast::core {

/// The standard normal's 95th percentile.
inline constexpr double kNinetyPercent = 1.6448536269514722;

/// The central 90% of a lognormal law with this median, whose logarithm has this variance.
inline std::array<double, 2> ninety_percent_interval(double median, double log_variance) {
  const double factor = std::exp(kNinetyPercent * std::sqrt(log_variance));
  return {median / factor, median * factor};
}

}  // namespace epochcast::core
