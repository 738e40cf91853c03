#include "models/parameters/term.hpp"

#include <algorithm>
#include <cmath>

namespace epochcast::models {

Traced TermDefinition::amount(const Traced& sum_of_effects) const {
  const bool linear = unit.scale == EffectScale::kLinear;
  const double value = linear ? median + sum_of_effects.value() : median * std::exp(sum_of_effects.value());
  const double bounded = std::clamp(value, bounds.least, bounds.most);
  if (bounded != value) return bounded * unit.in_base_units;
  return Traced::chain(value * unit.in_base_units, (linear ? 1 : value) * unit.in_base_units, sum_of_effects);
}

}  // namespace epochcast::models
