#pragma once

#include <algorithm>
#include <vector>

namespace epochcast::core {

/// The middle value, or the lower of the middle two. There must be at least one.
inline double lower_median(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace epochcast::core
