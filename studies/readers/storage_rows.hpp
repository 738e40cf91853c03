#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "studies/readers/log_format.hpp"

namespace epochcast::studies {

/// A row of the storage table. A count or size of zero is unknown.
struct StorageRow {
  std::string label;  ///< Tells it from the file's other rows.
  std::string_view tier = "shared";
  std::string_view access;
  Count nodes = 0, processes_per_node = 0, queue_depth = 0;
  double transfer_bytes = 0;
  std::optional<double> traffic_share;
  double rate = 0;  ///< Bytes a second, or files a second if `access` is "open".
};

/// Collects the rows of one file, and the causes for which some of its tests give none.
class StorageRows {
 public:
  explicit StorageRows(const LogPlace& file) : file_(&file) {}

  [[nodiscard]] const LogPlace& file() const { return *file_; }
  void add(const StorageRow& row);
  void skip(std::string cause);
  /// Warns of each skipped test. A file without rows is refused for the first of them, or else for `if_empty`.
  std::vector<Json> finish(std::string_view if_empty);

 private:
  const LogPlace* file_;
  std::vector<Json> rows_;
  std::vector<std::string> skipped_;
  std::map<std::string, Count> label_uses_;
};

/// The processes on each node, to the nearest whole one and at least 1.
Count processes_on_each(Count processes, Count nodes);

/// Warns if a benchmark's file is in memory by its path, as those in /dev/shm are.
void warn_if_in_memory(std::string_view path, const LogPlace& file);

/// A number with an optional unit, whose prefix is a power of `kilo`.
std::optional<double> parse_with_prefix(std::string_view text, double kilo);

/// A number with an optional binary unit, as IOR, mdtest and fio spell sizes: "47008 bytes", "4k", "1.50 GiB".
inline std::optional<double> parse_binary_size(std::string_view text) { return parse_with_prefix(text, 1024); }

/// The command line that IOR or mdtest echoes.
class EchoedCommand {
 public:
  EchoedCommand() = default;
  /// Keeps the first 8,192 characters.
  explicit EchoedCommand(std::string_view line);

  [[nodiscard]] bool empty() const { return words_.empty(); }
  /// Whether a one-letter option is given, alone (`-w`, `-N1`) or among others (`-wr`).
  [[nodiscard]] bool has(char letter) const { return letters_.find(letter) != std::string::npos; }
  /// What follows the last use of an option, as in `-e 4k`, `-e=4k` or `-e4k`. Empty if it is not given.
  [[nodiscard]] std::string_view value(std::string_view option) const;
  /// Whether this text, which is in lower case, stands anywhere in it in any case.
  [[nodiscard]] bool spells(std::string_view part) const;

 private:
  std::vector<std::string> words_;
  std::string letters_, lower_;
};

}  // namespace epochcast::studies
