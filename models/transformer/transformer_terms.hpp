#pragma once

#include "models/parameters/transformers.hpp"
#include "models/training/scenario.hpp"

namespace epochcast::models {

/// The values that the records of models/parameters/transformers.hpp have in one scenario.
class TransformerTerms {
 public:
  /// Both must outlive it.
  TransformerTerms(const Scenario& scenario, const Calibration& calibration)
      : scenario_(scenario), calibration_(calibration) {}

  /// For a factor on a time: 1 with the ideal stack.
  [[nodiscard]] Traced factor(const Term<>& term) const {
    return scenario_.stack.ideal ? 1 : term.at(sum_of_effects(term));
  }
  /// For a cost that the ideal stack does not have: zero there.
  template <class Plain>
  [[nodiscard]] auto overhead(const Term<Plain>& term) const {
    return scenario_.stack.ideal ? typename Term<Plain>::Value() : term.at(sum_of_effects(term));
  }
  /// The factor for a stack that is so many years old: each release of a code tends to be quicker than the last.
  [[nodiscard]] Traced aged(const Term<>& per_year, double years) const { return exp(overhead(per_year) * years); }

 private:
  [[nodiscard]] Traced sum_of_effects(const TermDefinition& term) const;

  const Scenario& scenario_;
  const Calibration& calibration_;
};

/// Whether a run of a transformer in the calibration had this `stack`, `family`, `platform` or `device`.
bool has_transformer_run(const Calibration& calibration, std::string_view group, std::string_view member);

}  // namespace epochcast::models
