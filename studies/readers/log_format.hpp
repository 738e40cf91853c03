#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/input/input.hpp"
#include "core/notes.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

inline constexpr std::size_t kMostLogRows = 200'000;
inline constexpr std::size_t kMostLogEvents = 2'000'000;

/// A file or folder being read.
struct LogPlace {
  std::string path;
  Input stated;  ///< From run.json and `--set`. It is set on every row afterwards.
  Notes* notes;

  /// After a thousand warnings, further ones are replaced by one that says so.
  void warn(std::string_view message) const;
  /// Refuses a file with more of something than memory should be asked to hold.
  void limit(std::size_t count, std::size_t most, std::string_view what) const;
  [[noreturn]] void fail(std::string_view cause) const { throw InputError(path + ": " + std::string(cause)); }
};

/// What became of one of several files that were read together. One that only repeats another has neither member.
struct FileRows {
  std::vector<Json> rows;
  std::string refusal;
};

/// A kind of log. A new one is one file, and one line in log_formats.cpp.
struct LogFormat {
  std::string_view name;
  bool (*matches)(std::string_view text);
  /// Rows of a TableKind, with numbers as numbers. Rows with the same `fingerprint` are copies of one measurement.
  std::vector<Json> (*read)(std::string_view text, const LogPlace& file);
  /// Optional. Makes one row of the rows of a folder's files.
  Json (*pool)(std::span<const Json> rows, const LogPlace& folder) = nullptr;
  /// Whether it is tried on a file that is named as a table, such as metrics.csv.
  bool is_csv = false;
  /// In place of `read`, for files that a library opens. It gets all of them at once, and answers for each.
  std::vector<FileRows> (*read_together)(std::span<const LogPlace> files) = nullptr;
  /// With `read_together`. A file that has this in its name is of the format, and is not opened to find that out.
  std::string_view name_part;
};

/// In the order in which they are tried.
std::span<const LogFormat> log_formats();

}  // namespace epochcast::studies
