#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/input/input.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

inline constexpr std::string_view kDigits = "0123456789";

/// One line of a benchmark's output, without the rank that `srun -l` or `mpirun --tag-output` puts before it.
struct LogLine {
  std::size_t number = 0;
  std::string_view text;
  std::vector<std::string_view> words;  ///< The first 64.

  [[nodiscard]] bool has(std::string_view part) const { return text.find(part) != std::string_view::npos; }
  /// The place of a word, or words.size().
  [[nodiscard]] std::size_t index(std::string_view word) const;
  /// Empty past the end.
  [[nodiscard]] std::string_view word(std::size_t at) const { return at < words.size() ? words[at] : ""; }
  [[nodiscard]] std::string_view word_after(std::string_view name) const { return word(index(name) + 1); }
};

/// Walks the lines that are not blank, whatever their endings.
class LogLines {
 public:
  explicit LogLines(std::string_view text) : rest_(text) {}
  /// Null at the end. The line is valid until the next call.
  const LogLine* next();

 private:
  std::string_view rest_;
  LogLine line_;
};

/// Whether any line passes the test, which takes a LogLine.
template <class Test>
bool any_line(std::string_view text, const Test& test) {
  for (LogLines lines(text); const LogLine* line = lines.next();) {
    if (test(*line)) return true;
  }
  return false;
}

/// Takes out the colour codes and no-break spaces that a log gains when it is copied from a terminal or a web page.
void remove_decoration(std::string& text);

inline bool mentions(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// The whole number from `least` to kLargestCount that the word spells.
std::optional<Count> parse_count(std::string_view word, Count least = 1);
/// The number from 1e-15 to 1e15 that the word spells.
std::optional<double> parse_positive(std::string_view word);

/// The number from 0 to 1e15 that follows the first `label`, past any spaces and quotes. It may have thousands commas.
std::optional<double> number_after(std::string_view text, std::string_view label);
/// The same, if it is a whole number from 1 to kLargestCount.
std::optional<Count> count_after(std::string_view text, std::string_view label);

/// The runs of letters in a name, in lower case: "Loss/val_2" has "loss" and "val".
std::vector<std::string> words_of_name(std::string_view name);
/// Whether a metric or a progress bar of this name belongs to a validation or a test.
bool names_evaluation(std::string_view name);

}  // namespace epochcast::studies
