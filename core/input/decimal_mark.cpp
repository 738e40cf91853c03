#include "core/input/decimal_mark.hpp"

#include <optional>
#include <vector>

#include "core/input/text.hpp"

namespace epochcast::core {
namespace {

/// The cell in plain form, if it is a number with this decimal mark and the other mark between groups of three digits.
std::optional<std::string> with_decimal_mark(std::string_view cell, char mark) {
  const std::vector<std::string_view> parts = split(cell, mark);
  const std::vector<std::string_view> groups = split(parts[0], mark == '.' ? ',' : '.');
  std::string plain(groups[0]);
  if (parts.size() > 2 || (groups.size() > 1 && (plain.empty() || plain.size() > 3 || plain[0] == '0'))) return {};
  for (std::size_t i = 1; i < groups.size(); ++i) {
    if (groups[i].size() != 3 || groups[i].find_first_not_of("0123456789") != std::string_view::npos) return {};
    plain += groups[i];
  }
  if (parts.size() == 2) plain.append(".").append(parts[1]);
  return parse_number(plain) ? std::optional(plain) : std::nullopt;
}

bool could_have_decimal_mark(std::string_view cell) {
  constexpr std::size_t kLongestNumber = 40;
  return cell.size() <= kLongestNumber && cell.find_first_of(".,") != std::string_view::npos &&
         cell.find_first_not_of("0123456789.,+-eE") == std::string_view::npos;
}

}  // namespace

void DecimalMark::observe(std::string_view cell) {
  if (!could_have_decimal_mark(cell)) return;
  const bool point = with_decimal_mark(cell, '.').has_value();
  const bool comma = with_decimal_mark(cell, ',').has_value();
  point_ = point_ || (point && !comma);
  comma_ = comma_ || (comma && !point);
}

bool DecimalMark::normalise(std::string& cell) const {
  const bool has_comma = cell.find(',') != std::string::npos;
  if ((!comma_ && !has_comma) || !could_have_decimal_mark(cell)) return true;
  const std::optional<std::string> point = with_decimal_mark(cell, '.');
  const std::optional<std::string> comma = with_decimal_mark(cell, ',');
  if (point && comma && point_ == comma_) return false;
  if (comma && (comma_ || !point)) {
    cell = *comma;
  } else if (point) {
    cell = *point;
  }
  return true;
}

}  // namespace epochcast::core
