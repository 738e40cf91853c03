#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <valarray>
#include <vector>

#include "core/fit/calibration.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// A figure's value in each draw.
using Draws = std::valarray<double>;

/// Draws from a calibration's posterior, for several predictions to share.
///
/// Every fitted parameter of the domains that `figures` depend on is drawn, jointly. So is each unfitted one that they
/// depend on, from its prior. A parameter's draws depend on the seed and its name, and not on what else is drawn.
class SharedDraws {
 public:
  SharedDraws(Calibration calibration, std::span<const Traced> figures, std::size_t count, std::uint64_t seed);

  [[nodiscard]] std::size_t size() const { return count_; }
  /// The calibration whose parameters have the values of one draw. Outside `runs` and `transformers` only those
  /// move that a figure has a slope by, since the fits of those two have absorbed the doubt of the others.
  [[nodiscard]] Calibration calibration(std::size_t draw) const;
  /// How far `figure` moves in each draw, to first order, through the parameters whose names start with `prefix`.
  [[nodiscard]] Draws shift(const Traced& figure, std::string_view prefix = "") const;

 private:
  Calibration centre_;
  std::size_t count_;
  std::map<std::string_view, std::vector<std::pair<const Parameter*, double>>> values_;  ///< By domain.
  std::unordered_map<std::uint64_t, Draws> offsets_;                                     ///< By Parameter::key.
  std::unordered_set<std::uint64_t> depended_on_;
};

}  // namespace epochcast::studies
