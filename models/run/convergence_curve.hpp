#pragma once

#include <string>
#include <vector>

#include "models/namespace.hpp"

namespace epochcast::models {

/// The epochs that runs needed at one global batch.
struct ReferencePoint {
  double batch = 0;
  double epochs = 0;
  double cv = 0;       ///< Of the epochs, between seeds.
  bool apart = false;  ///< Tuned so differently from the next point that no line joins them.
};

/// A workload's `convergence`, under one scenario's rules.
struct ConvergenceCurve {
  std::vector<ReferencePoint> points;  ///< At least one, by rising batch.
  double level_sd = 0;                 ///< The prior spread of the logarithm of the whole curve.
  std::string calibrated_as;           ///< The name under which its fitted terms are kept.
};

}  // namespace epochcast::models
