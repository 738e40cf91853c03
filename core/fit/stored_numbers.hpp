#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "core/input/input.hpp"

// How a calibration's file spells its numbers.
namespace epochcast::core {

/// Rounded to so many digits.
double significant(double x, int digits);
/// The standard deviation of a logarithm.
double log_spread(const Input& sd, Sign sign);
/// A parameter's value.
double log_effect(const Input& value);

/// "index:value index:value ...", which keeps a file of thousands of entries short and quick to read. Every index is
/// below `size`.
std::vector<std::pair<std::uint32_t, double>> parse_sparse_row(const Input& text, std::size_t size);

/// Hexadecimal numbers with spaces between, sorted. Empty if the key is left out.
std::vector<std::uint32_t> parse_fingerprints(const Input& input, std::string_view key);

}  // namespace epochcast::core
