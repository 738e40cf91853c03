#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/fit/calibration.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// Draws of several figures that share the doubt of the calibration.
///
/// To first order the figures are jointly normal, with the covariance that their slopes give. So what they have in
/// common moves them all alike, as if each draw of the parameters were applied to every one. Each draw is also taken
/// with its signs reversed.
class JointDraws {
 public:
  static constexpr std::size_t kCount = 20'000;

  JointDraws(std::span<const Traced> figures, const Calibration& calibration, std::uint64_t seed);

  /// For each figure, the share of the draws in which it is the largest. Those that tie divide a draw.
  [[nodiscard]] std::vector<double> shares_largest() const;
  /// The share of the draws in which no figure is above `limit`.
  [[nodiscard]] double share_all_within(double limit) const;

 private:
  std::vector<std::vector<double>> draws_;  ///< Each has a value of every figure.
};

/// From this probability on, a leader counts as the best.
inline constexpr double kSureEnough = 0.9;

/// The chance that measurements leave one of two offers the better with kSureEnough. `gap` is the difference of their
/// merits, whose variance is `now` and would fall to `after`.
double chance_of_settling(double gap, double now, double after);

}  // namespace epochcast::studies
