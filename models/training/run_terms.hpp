#pragma once

#include "models/parameters/runs.hpp"
#include "models/training/scenario.hpp"

namespace epochcast::models {

/// The values that the records of models/parameters/runs.hpp have in one scenario.
class RunTerms {
 public:
  /// Both must outlive it.
  RunTerms(const Scenario& scenario, const Calibration& calibration) : scenario_(scenario), calibration_(calibration) {}

  /// With the ideal stack, the median.
  template <class Plain>
  [[nodiscard]] auto value(const Term<Plain>& term) const {
    return term.at(ideal() ? Traced() : sum_of_effects(term));
  }
  /// For a cost that the ideal stack does not have: zero there.
  template <class Plain>
  [[nodiscard]] auto overhead(const Term<Plain>& term) const {
    return ideal() ? typename Term<Plain>::Value() : value(term);
  }
  /// The factor for the stack's age: each release of a code tends to be quicker than the last.
  [[nodiscard]] Traced aged(const Term<>& per_year) const;
  /// The factor on the host's fixed costs, for the stack's age and the device's generation.
  [[nodiscard]] Traced fixed_cost_factor() const;
  [[nodiscard]] bool ideal() const { return scenario_.stack.ideal; }
  [[nodiscard]] const Calibration& calibration() const { return calibration_; }

 private:
  [[nodiscard]] Traced sum_of_effects(const TermDefinition& term) const;

  const Scenario& scenario_;
  const Calibration& calibration_;
};

}  // namespace epochcast::models
