#pragma once

#include "models/namespace.hpp"

namespace epochcast::models {

/// `products` independent products of an m x k with a k x n matrix.
struct ProductShape {
  double m, n, k, products = 1;
};

/// How a library spreads a product over a device. Each factor is at least 1, and multiplies the time at the peak rate.
struct Tiling {
  double padding;  ///< Tiles overhang the edges of the result.
  double waves;    ///< The last wave of tiles leaves units idle.
  double reuse;    ///< A narrow tile loads more for each multiply-add.
  double rounds;   ///< The number of waves.
  double depth;    ///< The length of the sum in one tile.
};

/// The quickest of the tiles 128, 64 and 32 x 128, with the sums cut into pieces if `split` allows it.
Tiling choose_tiling(const ProductShape& shape, double units, bool matrix_units, bool split);

/// Writing a tile out takes as long as this many terms of its sums.
inline constexpr double kEpilogueDepth = 16;
/// Filling and draining the device takes as long as this many waves.
inline constexpr double kRampWaves = 0.3;

}  // namespace epochcast::models
