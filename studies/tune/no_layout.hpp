#pragma once

#include <string>

#include "studies/tune/layout_space.hpp"

namespace epochcast::studies {

/// Says why none of a scenario's layouts fits, or why it has none, and what would change that: leaving a stated key
/// out, or other nodes. Each remedy has been tried.
std::string why_no_layout(const Input& stated, const Calibration& calibration);

}  // namespace epochcast::studies
