#pragma once

#include <string>
#include <string_view>

#include "studies/readers/ior_log.hpp"

namespace epochcast::studies {

/// Reads `-O summaryFormat=JSON` as a stream of `"key": value` pairs. A JSON parser would refuse much of it: some
/// versions leave out or double brackets, none escapes its text, and warnings are printed in its midst.
class IorJson {
 public:
  explicit IorJson(IorLog& log) : log_(&log) {}
  /// False if the line is no part of the JSON.
  bool read(const LogLine& line);

 private:
  void take(std::string_view key, std::string_view value, std::size_t line);
  void end_object();

  IorLog* log_;
  IorResult result_;  ///< The open object's. Its line is zero if it is no read or write.
};

/// Whether the text has the header of `-O summaryFormat=CSV`.
bool is_ior_csv(std::string_view text);
void read_ior_csv(std::string_view text, IorLog& log, const LogPlace& file);

}  // namespace epochcast::studies
