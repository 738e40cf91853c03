#include "studies/readers/log_text.hpp"

#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <cmath>

#include "core/input/text.hpp"

namespace epochcast::studies {
namespace {

constexpr std::string_view kOpenMpiTag = "<stdout>:";

/// Takes off "12: " of Slurm, Flux and jsrun, "[12] " of Hydra, and all up to Open MPI's tag, such as a timestamp.
std::string_view without_rank_prefix(std::string_view line) {
  constexpr std::size_t kLongestPrefix = 160;
  const bool bracket = line.starts_with('[');
  const std::size_t first = bracket ? 1 : 0;
  const std::size_t end = std::min(line.find_first_not_of(kDigits, first), line.size());
  const std::string_view rest = line.substr(end);
  if (end > first && (bracket ? rest == "]" || rest.starts_with("] ") : rest.starts_with(':')))
    return trim(rest.substr(1));
  const std::size_t tag = line.substr(0, kLongestPrefix).find(kOpenMpiTag);
  return tag == std::string_view::npos ? line : trim(line.substr(tag + kOpenMpiTag.size()));
}

/// The length of the "[1,0]<stdout>:" that the text starts with, or 0.
std::size_t leading_tag_length(std::string_view text) {
  if (!text.starts_with('[')) return 0;
  const std::size_t end = text.find_first_not_of("0123456789,", 1);
  const bool tag = end != std::string_view::npos && text[end] == ']' && text.substr(end + 1).starts_with(kOpenMpiTag);
  return tag ? end + 1 + kOpenMpiTag.size() : 0;
}

}  // namespace

std::size_t LogLine::index(std::string_view word) const {
  return std::find(words.begin(), words.end(), word) - words.begin();
}

const LogLine* LogLines::next() {
  constexpr std::size_t kMostWords = 64;
  while (!rest_.empty()) {
    const std::string_view whole = rest_.substr(0, rest_.find_first_of("\r\n"));
    rest_.remove_prefix(whole.size());
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest_.size(), 1));
    ++line_.number;
    line_.text = without_rank_prefix(trim(whole));
    line_.words.clear();
    for (std::string_view left = line_.text; !left.empty() && line_.words.size() < kMostWords;) {
      line_.words.push_back(left.substr(0, left.find_first_of(" \t")));
      left = trim(left.substr(line_.words.back().size()));
    }
    if (!line_.words.empty()) return &line_;
  }
  return nullptr;
}

void remove_decoration(std::string& text) {
  std::size_t kept = 0;
  bool tagged = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = std::string_view(text).substr(at);
    const std::size_t tag = leading_tag_length(rest);
    if (tag > 0 && tagged) {
      // Open MPI tags each piece of a line that is printed in pieces.
      at += tag - 1;
    } else if (rest.starts_with("\x1b[")) {
      at += std::min(rest.find_first_not_of("0123456789;", 2), rest.size());
    } else if (rest.starts_with("\u00a0")) {
      text[kept++] = ' ';
      ++at;
    } else {
      tagged = tag > 0 || (tagged && text[at] != '\n' && text[at] != '\r');
      text[kept++] = text[at];
    }
  }
  text.resize(kept);
}

std::optional<Count> parse_count(std::string_view word, Count least) {
  const std::optional<double> number = parse_number(word);
  if (!number || *number != std::floor(*number)) return std::nullopt;
  if (*number < static_cast<double>(least) || *number > static_cast<double>(kLargestCount)) return std::nullopt;
  return static_cast<Count>(*number);
}

std::optional<double> parse_positive(std::string_view word) {
  constexpr double kWidest = 1e15;
  const std::optional<double> number = parse_number(word);
  return number && *number >= 1 / kWidest && *number <= kWidest ? number : std::nullopt;
}

std::optional<double> number_after(std::string_view text, std::string_view label) {
  const std::size_t found = text.find(label);
  if (found == std::string_view::npos) return std::nullopt;
  const std::size_t start = std::min(text.find_first_not_of(" \t'\"", found + label.size()), text.size());
  constexpr std::size_t kLongestNumber = 40;
  const std::string_view rest = text.substr(start, kLongestNumber);
  std::string digits;
  for (std::size_t at = 0; at < rest.size(); ++at) {
    const bool thousands = rest[at] == ',' && std::min(rest.find_first_not_of(kDigits, at + 1), rest.size()) == at + 4;
    if (thousands) continue;
    if (!mentions("0123456789.eE+-", rest.substr(at, 1))) break;
    digits += rest[at];
  }
  return parse_number(digits) == 0 ? 0 : parse_positive(digits);
}

std::optional<Count> count_after(std::string_view text, std::string_view label) {
  const double number = number_after(text, label).value_or(0);
  if (number < 1 || number != std::floor(number) || number > static_cast<double>(kLargestCount)) return std::nullopt;
  return static_cast<Count>(number);
}

std::vector<std::string> words_of_name(std::string_view name) {
  std::vector<std::string> words;
  boost::split(words, lower_case(name), !boost::is_from_range('a', 'z'), boost::token_compress_on);
  std::erase(words, "");
  return words;
}

bool names_evaluation(std::string_view name) {
  return std::ranges::any_of(words_of_name(name), [](const std::string& word) {
    return (word.starts_with("val") && !word.starts_with("value")) || word.starts_with("eval") ||
           word.starts_with("test");
  });
}

}  // namespace epochcast::studies
