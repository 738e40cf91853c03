#include "studies/explore/row_file.hpp"

#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "core/input/table.hpp"
#include "core/input/text.hpp"
#include "core/parallel.hpp"

namespace epochcast::studies {
namespace {

constexpr std::size_t kRowsInPage = 256;

/// Nothing at the end of the file, or where the line has no end.
std::optional<std::string> next_line(std::FILE* file) {
  std::string line;
  std::array<char, 4096> piece{};
  while (std::fgets(piece.data(), piece.size(), file) != nullptr) {
    line += piece.data();
    if (!line.ends_with('\n')) continue;
    line.pop_back();
    return line;
  }
  return std::nullopt;
}

void add_keys(Json& known, const Json& row) {
  for (const auto& [key, value] : row.get_ref<const Json::object_t&>()) {
    Json& slot = known[key];
    if (!value.is_object()) continue;
    if (slot.is_null()) slot = Json::object();
    add_keys(slot, value);
  }
}

}  // namespace

RowFile::RowFile() : file_(std::tmpfile(), std::fclose) {
  if (!file_) fail("write");
}

RowFile::RowFile(std::string path, std::string_view fingerprint)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), "a+be"), std::fclose) {
  if (!file_) fail("write");
  // Some parallel file systems have no locks.
  if (flock(fileno(file_.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw InputError(path_ + ": another sweep is writing it");
  }
  const std::string heading = Json{{"sweep", fingerprint}}.dump();
  if (std::filesystem::file_size(path_) == 0 &&
      (std::fputs((heading + '\n').c_str(), file_.get()) < 0 || std::fflush(file_.get()) != 0)) {
    fail("write");
  }
  std::rewind(file_.get());
  if (next_line(file_.get()) != heading) {
    throw InputError(
        path_ +
        ": holds rows of another sweep, or of another release. To start afresh, delete it or name another output");
  }
  long end = start_ = std::ftell(file_.get());
  while (const std::optional<std::string> line = next_line(file_.get())) {
    const Json row = Json::parse(*line, nullptr, false);
    if (!row.is_object()) break;
    add_keys(columns_, row);
    ++size_;
    end = std::ftell(file_.get());
  }
  if (ftruncate(fileno(file_.get()), end) != 0) fail("write");
}

void RowFile::fail(std::string_view action) const {
  throw InputError(fmt::format("{}: cannot {}: {}", path_, action, std::generic_category().message(errno)));
}

void RowFile::append(std::span<const Json> rows) {
  std::string text;
  for (const Json& row : rows) {
    text += compact_json(row);
    text += '\n';
    add_keys(columns_, row);
  }
  std::FILE* file = file_.get();
  if (std::fseek(file, 0, SEEK_END) != 0 || std::fputs(text.c_str(), file) < 0 || std::fflush(file) != 0) fail("write");
  size_ += rows.size();
}

void RowFile::read_lines(const std::function<void(const std::vector<std::string>& page)>& visit) const {
  if (std::fseek(file_.get(), start_, SEEK_SET) != 0) fail("read");
  std::vector<std::string> page;
  for (std::size_t left = size_; left > 0; --left) {
    std::optional<std::string> line = next_line(file_.get());
    if (!line) throw InputError(path_ + ": was changed while the sweep ran");
    page.push_back(*std::move(line));
    if (page.size() < kRowsInPage && left > 1) continue;
    check_interrupt();
    visit(page);
    page.clear();
  }
}

void RowFile::read(const std::function<void(const Json& page)>& visit) const {
  read_lines([&](const std::vector<std::string>& lines) {
    Json::array_t page(lines.size());
    parallel_for(lines.size(), [&](std::size_t i) { page[i] = Json::parse(lines[i]); });
    visit(std::move(page));
  });
}

void RowFile::write_json(const TextSink& write) const {
  std::string_view before = "\n";
  write("[");
  read_lines([&](const std::vector<std::string>& lines) {
    write(fmt::format("{}{}", std::exchange(before, ",\n"), fmt::join(lines, ",\n")));
  });
  write("\n]\n");
}

void RowFile::write_csv(const TextSink& write) const {
  // Each part is written after an empty row that has every column, so that all parts have the same ones.
  constexpr std::size_t kRowsInPart = 16;
  const std::string lead = to_csv(Json::array({columns_}));
  write(std::string_view(lead).substr(0, lead.rfind('\n', lead.size() - 2) + 1));
  read_lines([&](const std::vector<std::string>& lines) {
    std::vector<std::string> parts((lines.size() + kRowsInPart - 1) / kRowsInPart);
    parallel_for(parts.size(), [&](std::size_t part) {
      Json rows = Json::array({columns_});
      const std::size_t end = std::min(lines.size(), (part + 1) * kRowsInPart);
      for (std::size_t i = part * kRowsInPart; i < end; ++i) rows.push_back(Json::parse(lines[i]));
      parts[part] = to_csv(rows).substr(lead.size());
    });
    write(fmt::format("{}", fmt::join(parts, "")));
  });
}

void RowFile::save_as(const std::string& path) const {
  const std::string draft = path + ".tmp";
  std::error_code error;
  try {
    std::ofstream file;
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.open(draft, std::ios::binary);
    const TextSink write = [&](std::string_view text) { file << text; };
    lower_case(path).ends_with(".csv") ? write_csv(write) : write_json(write);
    file.close();
    std::filesystem::rename(draft, path);
  } catch (const std::system_error&) {
    const std::string cause = std::generic_category().message(errno);
    std::filesystem::remove(draft, error);
    throw InputError(fmt::format("{}: cannot write: {}; the rows are still in {}", path, cause, path_));
  } catch (const Interrupted&) {
    std::filesystem::remove(draft, error);
    throw;
  }
  std::filesystem::remove(path_, error);
}

}  // namespace epochcast::studies
