#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <vector>

#include "studies/choose/assessment.hpp"

namespace epochcast::studies {

/// An offer's place among the others.
struct Standing {
  std::size_t offer;  ///< An index into the assessments.
  /// `rank`, `probability_best` and `probabilities` by each criterion. For an offer that is in the running also its
  /// `ratio` to the first, whether that is `too_close_to_call`, and its `break_even_price`.
  Json fields;
};

/// The offers by their predicted merit, the best first, and then those that are out of the running.
std::vector<Standing> rank_offers(std::span<const Assessment> offers, const Question& question, Criterion criterion);

}  // namespace epochcast::studies
