#pragma once

#include <optional>
#include <string_view>

#include "core/count.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// One drawing of a tqdm bar, such as "Epoch 3:  40%|████      | 1250/3125 [01:33<02:20, 13.40it/s, loss=0.3]".
struct TqdmLine {
  std::string_view label;  ///< "Epoch 3"
  Count done = 0;
  Count total = 0;  ///< 0 if the bar does not know it.
  /// Since the bar began. tqdm cuts it to whole seconds; the fraction is taken from the rate where the two agree.
  double seconds = 0;
  std::string_view unit;  ///< "it"
  bool shows_loss = false;
};

/// The first bar in a line, which may go on with other output.
std::optional<TqdmLine> parse_tqdm_line(std::string_view line);

}  // namespace epochcast::studies
