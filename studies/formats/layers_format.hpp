#pragma once

#include <string_view>
#include <vector>

#include "core/input/fields.hpp"
#include "studies/formats/operators.hpp"

namespace epochcast::studies {

inline constexpr std::size_t kMostLayers = 100'000;

/// The keys that an entry of `layers` with this operator may have.
std::vector<std::string_view> layer_keys(const OperatorFormat& op);
/// The keys of all operators, and of entries that stand for a block or a group. Most may also be a "$name".
SectionInfo layer_fields();
/// Of a member of `blocks`.
const SectionInfo& block_fields();

/// Reads `input`, `layers`, `blocks` and `with` of a workload, and infers every shape.
Network parse_layers(const Input& workload);

}  // namespace epochcast::studies
