#pragma once

#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "models/parameters/term.hpp"

namespace epochcast::models {

/// Records whose effects are named alike, and fitted in one domain of a calibration.
struct TableSection {
  std::string_view domain;
  std::string_view name;
  std::span<const TermDefinition* const> terms;
};

/// Every fitted term. The records are in the other headers of this folder.
std::span<const TableSection> parameter_table();

/// The kinds of group that have an effect, each with its spread.
std::vector<std::pair<std::string_view, double>> named_spreads(const Spreads& spreads);

}  // namespace epochcast::models
