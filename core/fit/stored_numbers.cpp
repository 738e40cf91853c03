#include "core/fit/stored_numbers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/input/text.hpp"

namespace epochcast::core {

double significant(double x, int digits) { return parse_number(fmt::format("{:.{}g}", x, digits)).value_or(0); }

double log_spread(const Input& sd, Sign sign) {
  constexpr double kWidestSpread = 50;
  if (sd.number(sign) > kWidestSpread) sd.fail("is the spread of a logarithm, and must be at most 50");
  return sd.number(sign);
}

double log_effect(const Input& value) {
  constexpr double kLargestEffect = 50;
  const double effect = value.number(Sign::kAny);
  if (std::abs(effect) > kLargestEffect) value.fail("is a logarithm, and must lie between -50 and 50");
  return effect;
}

std::vector<std::pair<std::uint32_t, double>> parse_sparse_row(const Input& text, std::size_t size) {
  std::vector<std::pair<std::uint32_t, double>> row;
  const std::string entries = text.text();
  if (entries.empty()) return row;
  for (const std::string_view entry : split(entries, ' ')) {
    const std::size_t colon = entry.find(':');
    const std::optional<double> index = parse_number(entry.substr(0, colon));
    const std::optional<double> value = parse_number(entry.substr(colon + 1));
    if (colon == std::string_view::npos || !index || !value || *index < 0 || *index >= static_cast<double>(size)) {
      text.fail(quoted(entry) + " is not an earlier parameter's index, a colon and a number");
    }
    row.emplace_back(static_cast<std::uint32_t>(*index), *value);
  }
  return row;
}

std::vector<std::uint32_t> parse_fingerprints(const Input& input, std::string_view key) {
  std::vector<std::uint32_t> numbers;
  const std::string prints = input.text_or(key, "");
  for (const std::string_view print : split(prints, ' ')) {
    std::uint32_t number = 0;
    if (print.empty()) continue;
    if (std::from_chars(print.data(), print.data() + print.size(), number, 16).ec != std::errc{}) {
      input.fail(key, quoted(print) + " is not a hexadecimal fingerprint");
    }
    numbers.push_back(number);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

}  // namespace epochcast::core
