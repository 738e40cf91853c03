#include "studies/readers/benchmark_lines.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

#include "core/input/text.hpp"

namespace epochcast::studies {
namespace {

constexpr std::size_t kLongestLabel = 240;

bool starts_with_digit(std::string_view text) { return !text.empty() && mentions(kDigits, text.substr(0, 1)); }

/// Takes the next piece off a label. Returns 'a' for a name, '0' for a number, and any other character as it is.
char take_label_piece(std::string_view& text) {
  const auto in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  const std::size_t length = std::ranges::find_if_not(text, in_name) - text.begin();
  const char piece = length == 0 ? text.front() : starts_with_digit(text) ? '0' : 'a';
  text = trim(text.substr(std::max<std::size_t>(length, 1)));
  return piece;
}

/// The text after a label of this form, if it has one.
std::optional<std::string_view> after_label(std::string_view text, std::string_view form) {
  for (const char piece : form) {
    if (text.empty() || take_label_piece(text) != piece) return std::nullopt;
  }
  return text;
}

}  // namespace

BenchmarkLines::BenchmarkLines(std::string_view text, std::initializer_list<std::string_view> anchors)
    : lines_(text), anchors_(anchors) {
  // The lines above the first anchor have its label too.
  for (LogLines ahead(text); const LogLine* line = ahead.next();) {
    if (learn_label(*line, ahead)) break;
  }
}

bool BenchmarkLines::learn_label(const LogLine& line, const LogLines& following) {
  const std::string_view start = line.text.substr(0, kLongestLabel);
  std::size_t anchor = std::string_view::npos;
  for (const std::string_view each : anchors_) anchor = std::min(anchor, start.find(each));
  if (anchor == std::string_view::npos) return false;
  std::string_view label = start.substr(0, anchor);
  label = label.substr(0, label.find_last_not_of("# \t") + 1);
  // The anchor lies inside a line of JSON.
  if (label.find_first_of("{\"") != std::string_view::npos) return false;
  std::string form;
  for (std::string_view rest = label; !rest.empty();) form += take_label_piece(rest);
  // Words alone, as in "Running OSU MPI tests", are prose.
  const bool prose = label.find_first_of(kDigits) == std::string_view::npos && form.ends_with('a');
  LogLines ahead = following;
  const LogLine* next = ahead.next();
  if (prose || next == nullptr || !after_label(next->text, form)) return false;
  label_form_ = form;
  return true;
}

const LogLine* BenchmarkLines::next() {
  while (const LogLine* whole = lines_.next()) {
    learn_label(*whole, lines_);
    std::string_view text = after_label(whole->text, label_form_).value_or(whole->text);
    commented_ = text.starts_with('#');
    // A row that someone has commented out keeps its `#`, and so is no row.
    const std::string_view bare = text.substr(std::min(text.find_first_not_of("# \t"), text.size()));
    if (!starts_with_digit(bare)) text = bare;
    if (text.empty()) continue;
    line_.number = whole->number;
    line_.text = text;
    line_.words.clear();
    for (const std::string_view word : whole->words) {
      const std::size_t cut = std::max<std::ptrdiff_t>(text.data() - word.data(), 0);
      if (cut < word.size()) line_.words.push_back(word.substr(cut));
    }
    return &line_;
  }
  return nullptr;
}

}  // namespace epochcast::studies
