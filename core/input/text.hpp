#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace epochcast::core {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
/// Every piece between separators, empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);
/// The number that the whole text spells, if it is finite.
std::optional<double> parse_number(std::string_view text);

/// The user's text for a message: in quotes, cut if long. An object, so that std::quoted is never found instead.
inline constexpr struct {
  std::string operator()(std::string_view text) const {
    constexpr std::size_t kLongest = 80;
    return '"' + std::string(text.substr(0, kLongest)) + (text.size() > kLongest ? "...\"" : "\"");
  }
} quoted;

/// The text as one word of a POSIX shell, in quotes if it needs them.
std::string shell_word(std::string_view text);

/// `did you mean "x"?` for the nearest known name, or the list of names if none is near.
std::string suggest(std::string_view name, std::span<const std::string_view> known);

/// The known name that is one letter away from `name`, or nothing.
std::string_view nearest_name(std::string_view name, std::span<const std::string_view> known);

}  // namespace epochcast::core
