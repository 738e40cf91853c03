#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "core/input/input.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

inline constexpr std::size_t kMostSweepPoints = 1'000'000;

/// A field and the values that it takes.
struct Axis {
  std::string path;
  std::vector<Json> values;
};

/// `vary` is a list of "PATH=VALUES", or an object from path to values. VALUES is a list, or text with commas between
/// its items. An item may be a range: `64..4096:x2`, `0us..10us:+2.5us`, `1GB/s..9GB/s:n5` (five values), `1..8`.
/// More than kMostSweepPoints in all are refused before they are listed.
std::vector<Axis> parse_axes(const Input& vary);

/// The trimmed pieces between commas, other than commas inside brackets or braces.
std::vector<std::string_view> split_items(std::string_view text);

/// Text stays text, unless it is a JSON list, object or null, as with `--set`.
Json item_value(std::string_view text, const std::string& origin);

}  // namespace epochcast::studies
