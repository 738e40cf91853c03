#pragma once

#include <string_view>

#include "models/training/scenario.hpp"

namespace epochcast::models {

/// A fitted factor of a run, as the prior standard deviations of the effects that add up to its logarithm.
/// An effect is shared by all runs, or by those of one workload, stack family, stack, platform, device architecture or
/// device. None belongs to one run, so what a new machine or stack lacks is borrowed from the levels that it shares.
struct Term {
  std::string_view name;
  double all = 0, workload = 0, family = 0, stack = 0, platform = 0, architecture = 0, device = 0;
};

/// The factors of one scenario.
class RunTerms {
 public:
  RunTerms(const Scenario& scenario, const Calibration& calibration) : scenario_(scenario), calibration_(calibration) {}

  /// The prior median is 1, which is also the ideal stack's value.
  [[nodiscard]] Traced factor(const Term& term) const;
  /// The same for a cost that the ideal stack does not have: 0 there.
  [[nodiscard]] Traced overhead(const Term& term) const { return ideal() ? Traced(0) : factor(term); }
  [[nodiscard]] bool ideal() const { return scenario_.stack.ideal; }
  [[nodiscard]] const Calibration& calibration() const { return calibration_; }

 private:
  const Scenario& scenario_;
  const Calibration& calibration_;
};

}  // namespace epochcast::models
