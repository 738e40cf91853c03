#pragma once

#include <string_view>

#include "core/json.hpp"

namespace epochcast::core {

inline constexpr int kDeepestJson = 64;
inline constexpr int kMostKeysInObject = 4096;

/// Parses JSON, refusing a repeated key and anything past the limits above. Errors start with `origin`.
Json parse_strict_json(std::string_view text, std::string_view origin);

}  // namespace epochcast::core
