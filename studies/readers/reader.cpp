#include "studies/readers/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "core/input/files.hpp"
#include "core/input/load.hpp"
#include "core/input/table.hpp"
#include "core/input/text.hpp"
#include "studies/formats/scenario_format.hpp"
#include "studies/readers/log_format.hpp"
#include "studies/readers/log_text.hpp"
#include "studies/readers/updates.hpp"

namespace epochcast::studies {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostFilesInFolder = 100'000;
constexpr std::size_t kMostSkippedFilesShown = 20;

/// What may be stated of a log: a scenario's keys, and the configuration columns of the other tables.
std::vector<std::string_view> stated_keys() {
  std::vector<std::string_view> keys =
      split("library library_version op algorithm ranks shape tier processes_per_node", ' ');
  keys.insert(keys.end(), scenario_keys().begin(), scenario_keys().end());
  return keys;
}

struct Source {
  fs::path path;
  bool named;  ///< By the user, rather than found in a folder.
};

std::vector<Source> find_sources(const std::string& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {{path, true}};
  std::vector<Source> found;
  for (fs::recursive_directory_iterator entry(path, error); !error && entry != end(entry); entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    std::error_code dangling;
    if (name == "pruned_results" || name.starts_with('.') || name == "run.json" || name == "scaling.json") {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(dangling)) {
      found.push_back({entry->path(), false});
    }
    if (found.size() > kMostFilesInFolder) {
      throw InputError(fmt::format("{}: holds more than the limit of {} files", path, kMostFilesInFolder));
    }
  }
  if (error) throw InputError(fmt::format("{}: cannot list: {}", path, error.message()));
  std::sort(found.begin(), found.end(), [](const Source& a, const Source& b) { return a.path < b.path; });
  return found;
}

bool named_as_table(const fs::path& path) {
  const std::string name = lower_case((path.extension() == ".gz" ? path.stem() : path).extension().string());
  return name == ".csv" || name == ".tsv";
}

/// A table under another name, such as a pipe's. Prose with a comma here and there is not one.
std::vector<Input> rows_if_table(std::string_view text, const std::string& path) {
  try {
    std::vector<Input> rows = parse_csv(text, path);
    if (std::all_of(rows.begin(), rows.end(), [](const Input& row) { return row.json().size() > 2; })) return rows;
  } catch (const InputError&) {
    // The caller lists the formats that were tried.
  }
  return {};
}

std::string unknown_format_cause() {
  std::vector<std::string_view> names;
  for (const LogFormat& format : log_formats()) names.push_back(format.name);
  return fmt::format("has no run in it: it is neither a CSV table nor the output of {}", fmt::join(names, ", "));
}

class MeasurementReader {
 public:
  MeasurementReader(const Input& assignments, Notes& notes) : notes_(&notes) {
    for (const auto& [key, value] : assignments.members()) set_ = set_.with(key, value.json(), "--set");
  }

  void read_path(const std::string& path) {
    std::vector<fs::path> tables;
    std::vector<std::string> refusals;
    bool any = false;
    for (const Source& source : find_sources(path)) {
      if (!source.named && named_as_table(source.path)) {
        tables.push_back(source.path);
      } else if (source.named) {
        read_source(source.path);
        any = true;
      } else {
        any = read_or_skip(source.path, refusals) || any;
      }
    }
    if (!any && tables.empty())
      throw InputError(refusals.empty() ? path + ": the folder has no run in it" : refusals.front());
    const std::size_t shown = std::min(refusals.size(), kMostSkippedFilesShown);
    for (const std::string& refusal : std::span(refusals).first(shown)) notes_->warn(refusal + " (skipped)");
    if (shown < refusals.size())
      notes_->warn(fmt::format("{}: {} more files were skipped", path, refusals.size() - shown));
    // A table among logs is most likely made from them, and would count twice.
    if (any && !tables.empty())
      notes_->warn(path + ": the CSV files among its logs were not read; name them to read them");
    if (any) return;
    for (const fs::path& table : tables) read_source(table);
  }

  std::vector<Input> finish() {
    std::vector<Input> rows;
    for (Batch& batch : batches_) {
      if (batch.format != nullptr && batch.format->pool != nullptr) {
        batch.logged = {batch.format->pool(batch.logged, batch.place)};
      }
      for (Json& row : batch.logged) rows.push_back(completed(std::move(row), batch.place));
      for (const Input& row : batch.table) rows.push_back(set_.json().empty() ? row : row.merged(set_));
    }
    return rows;
  }

 private:
  /// The rows of one file, or of one folder's files if their format pools them.
  struct Batch {
    const LogFormat* format;
    LogPlace place;
    std::vector<Json> logged;
    std::vector<Input> table;
  };

  bool read_or_skip(const fs::path& path, std::vector<std::string>& refusals) {
    stated_in(path.parent_path());  // A bad run.json is the user's to mend, not one file's fault.
    try {
      read_source(path);
      return true;
    } catch (const InputError& error) {
      refusals.emplace_back(error.what());
      return false;
    }
  }

  void read_source(const fs::path& path) {
    std::error_code error;
    if (fs::is_regular_file(path, error) && !files_.insert(fs::canonical(path, error)).second) return;
    LogPlace file{path.string(), set_, notes_};
    bool truncated = false;
    std::string text = read_file(file.path, kLargestLogBytes, named_as_table(path) ? nullptr : &truncated);
    if (!named_as_table(path)) remove_decoration(text);
    const std::span<const LogFormat> formats = named_as_table(path) ? std::span<const LogFormat>() : log_formats();
    const auto format =
        std::find_if(formats.begin(), formats.end(), [&](const LogFormat& f) { return f.matches(text); });
    if (format == formats.end()) {
      if (truncated) file.fail("the gzip data is cut short");
      std::vector<Input> rows = named_as_table(path) ? parse_csv(text, file.path) : rows_if_table(text, file.path);
      if (rows.empty()) file.fail(named_as_table(path) ? "the table has no rows" : unknown_format_cause());
      if (records_updates(rows)) {
        file.stated = stated_in(path.parent_path());
        batches_.push_back({nullptr, file, summarise_updates(rows, file.path)});
      } else {
        batches_.push_back({nullptr, file, {}, std::move(rows)});
      }
      return;
    }
    if (truncated) file.warn("the gzip data is cut short; what comes before was read");
    file.stated = stated_in(path.parent_path());
    std::vector<Json> rows = format->read(text, file);
    if (format->pool != nullptr) file.path = path.has_parent_path() ? path.parent_path().string() : ".";
    const auto [batch, added] = batch_of_.try_emplace({&*format, file.path}, batches_.size());
    if (added) batches_.push_back({&*format, file});
    for (Json& row : rows) {
      if (!is_copy(row, path.string(), file)) batches_[batch->second].logged.push_back(std::move(row));
    }
  }

  /// A copy within a batch is dropped. One in another batch is part of both, and only warned of.
  bool is_copy(const Json& row, const std::string& path, const LogPlace& batch) {
    if (!row.contains("fingerprint")) return false;
    std::vector<std::string>& holders = fingerprints_[row["fingerprint"].dump()];
    if (std::find(holders.begin(), holders.end(), batch.path) != holders.end()) {
      LogPlace{path, set_, notes_}.warn("repeats the timestamps of another log in its folder (skipped)");
      return true;
    }
    if (!holders.empty())
      batch.warn(fmt::format("shares runs with {}, so the two are not independent", holders.front()));
    holders.push_back(batch.path);
    return false;
  }

  const Input& stated_in(const fs::path& folder) {
    if (!stated_.contains(folder)) {
      std::error_code error;
      const fs::path beside = folder / "run.json";
      const Input stated = fs::exists(beside, error) ? load_file(beside.string()).merged(set_) : set_;
      stated.allow(stated_keys());
      stated_.emplace(folder, stated.with("schema", nullptr, ""));
    }
    return stated_.at(folder);
  }

  static Input completed(Json row, const LogPlace& place) {
    for (const std::string key : {"nodes", "devices", "ranks", "global_batch", "op"}) {
      if (!row.contains(key) || !place.stated.has(key)) continue;
      const std::string logged = Input(row[key], "").text();
      const std::string stated = place.stated.at(key).text();
      if (logged != stated) place.warn(fmt::format("{}: the log says {}; the stated {} is used", key, logged, stated));
    }
    return Input(std::move(row), place.path).merged(place.stated);
  }

  Notes* notes_;
  Input set_;
  std::map<fs::path, Input> stated_;
  std::set<fs::path> files_;
  std::vector<Batch> batches_;
  std::map<std::pair<const LogFormat*, std::string>, std::size_t> batch_of_;
  std::map<std::string, std::vector<std::string>> fingerprints_;
};

}  // namespace

std::vector<Input> read_measurements(std::span<const std::string> paths, const Input& stated, Notes& notes) {
  MeasurementReader reader(stated, notes);
  for (const std::string& path : paths) reader.read_path(path);
  return reader.finish();
}

}  // namespace epochcast::studies
