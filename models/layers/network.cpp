#include "models/layers/network.hpp"

#include <fmt/format.h>

namespace epochcast::models {

double element_count(std::span<const Count> shape) {
  double product = 1;
  for (const Count extent : shape) product *= static_cast<double>(extent);
  return product;
}

std::string shape_text(const TensorShape& shape) { return fmt::format("{}", fmt::join(shape, "x")); }

}  // namespace epochcast::models
