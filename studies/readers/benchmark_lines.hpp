#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "studies/readers/log_text.hpp"

namespace epochcast::studies {

/// Walks a benchmark's output as LogLines does, without the `#` of its headers, which pasting often loses, and without
/// any label that a launcher or a log collector puts before each line.
///
/// A label is learned from what stands before an anchor: a text that the benchmark prints at the start of a line. Other
/// lines lose a label of the same form, whatever its names and numbers. So "gpu07: ", "[default0]:" and timestamps all
/// work, and none of them is cut from a log that has no labels.
class BenchmarkLines {
 public:
  BenchmarkLines(std::string_view text, std::initializer_list<std::string_view> anchors);
  /// Null at the end. The line is valid until the next call.
  const LogLine* next();
  /// Whether the latest line started with `#`.
  [[nodiscard]] bool commented() const { return commented_; }

 private:
  /// Whether the line has an anchor, and a label before it that the following line has too.
  bool learn_label(const LogLine& line, const LogLines& following);

  LogLines lines_;
  std::vector<std::string_view> anchors_;
  std::string label_form_;
  LogLine line_;
  bool commented_ = false;
};

}  // namespace epochcast::studies
