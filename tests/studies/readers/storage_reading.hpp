#pragma once

#include <boost/algorithm/string/replace.hpp>

#include "tests/studies/readers/reading.hpp"

namespace epochcast::tests {

/// The text with every `from` changed. There must be one.
inline std::string with_changed(std::string text, std::string_view from, std::string_view to) {
  EXPECT_THAT(text, testing::HasSubstr(from));
  boost::replace_all(text, from, to);
  return text;
}

/// The text as `srun -l` passes it on, and Windows saves it.
inline std::string as_labelled_by_srun(const std::string& text) { return "0: " + with_changed(text, "\n", "\r\n0: "); }

/// The nodes of every row, and then their processes, as "2 4 x 8 8".
inline std::string storage_layout(const Reading& reading) {
  return reading.column("nodes") + " x " + reading.column("processes_per_node");
}

inline std::string storage_refusal(std::string_view text) {
  return refusal([&] { return read_text(text); });
}

}  // namespace epochcast::tests
