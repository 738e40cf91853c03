#pragma once

#include <cstddef>
#include <cstdio>
#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/json.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

using TextSink = std::function<void(std::string_view)>;

/// Rows on disk, one JSON object to a line, so that they neither fill the memory nor die with the process.
class RowFile {
 public:
  /// A file without a name, which goes with this object.
  RowFile();
  /// Opens or starts the file of the work that `fingerprint` names. A last line that was cut short is dropped. A file
  /// of other work, or one that another process is writing, is refused.
  RowFile(std::string path, std::string_view fingerprint);

  [[nodiscard]] std::size_t size() const { return size_; }
  /// The rows are in the file when this returns.
  void append(std::span<const Json> rows);

  /// Visits the rows in order, a few hundred at a time.
  void read(const std::function<void(const Json& page)>& visit) const;
  void write_json(const TextSink& write) const;
  void write_csv(const TextSink& write) const;
  /// Writes `path` whole, as CSV if it ends in .csv and else as JSON, and removes the rows' own file.
  void save_as(const std::string& path) const;

 private:
  void read_lines(const std::function<void(const std::vector<std::string>& page)>& visit) const;
  [[noreturn]] void fail(std::string_view action) const;

  std::string path_ = "a temporary file";
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  long start_ = 0;  ///< Of the first row.
  std::size_t size_ = 0;
  Json columns_ = Json::object();  ///< Every key of any row.
};

}  // namespace epochcast::studies
