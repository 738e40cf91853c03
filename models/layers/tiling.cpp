#include "models/layers/tiling.hpp"

#include <cmath>
#include <initializer_list>
#include <limits>

namespace epochcast::models {

Tiling choose_tiling(const ProductShape& shape, double units, bool matrix_units, bool split) {
  constexpr double kWide = 128;
  constexpr double kReductionDepth = 48;  // Adding up the pieces of a split sum, in terms of the sum.
  const double load_cost = matrix_units ? 40 : 12;
  const double most_pieces = split ? 256 : 1;
  const double columns = std::ceil(shape.n / kWide) * shape.products;
  Tiling best{};
  double least = std::numeric_limits<double>::infinity();
  for (const double tile : {kWide, 64.0, 32.0}) {
    const double reuse = 1 + load_cost * (1 / tile - 1 / kWide);
    const double tiles = std::ceil(shape.m / tile) * columns;
    for (int pieces = 1; pieces <= most_pieces; pieces *= 4) {
      const double blocks = tiles * pieces;
      const double waves = std::ceil(blocks / units);
      const double depth = std::ceil(shape.k / pieces);
      const double cost =
          (waves + kRampWaves) * tile * (depth * reuse + kEpilogueDepth + (pieces > 1 ? kReductionDepth : 0));
      if (cost >= least) continue;
      least = cost;
      best = {blocks * tile * kWide * depth / (shape.products * shape.m * shape.n * shape.k), waves * units / blocks,
              reuse, waves, depth};
    }
  }
  return best;
}

}  // namespace epochcast::models
