#include "studies/readers/storage_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <filesystem>

#include "core/input/text.hpp"
#include "studies/readers/log_text.hpp"

namespace epochcast::studies {

void StorageRows::add(const StorageRow& row) {
  const Count use = ++label_uses_[row.label];
  Json cells = Json::object();
  cells["id"] = fmt::format("{}:{}{}", std::filesystem::path(file_->path).filename().string(), row.label,
                            use > 1 ? fmt::format(":{}", use) : "");
  cells["tier"] = row.tier;
  cells["access"] = row.access;
  if (row.nodes > 0) cells["nodes"] = row.nodes;
  if (row.processes_per_node > 0) cells["processes_per_node"] = row.processes_per_node;
  if (row.queue_depth > 0) cells["queue_depth"] = row.queue_depth;
  if (row.transfer_bytes >= 1) cells["transfer_bytes"] = std::round(row.transfer_bytes);
  if (row.traffic_share) cells["traffic_share"] = *row.traffic_share;
  cells[row.access == "open" ? "files_per_s" : "bandwidth_bytes_per_s"] = row.rate;
  cells["raw"] = file_->path;
  rows_.push_back(std::move(cells));
  file_->limit(rows_.size(), kMostLogRows, "rows");
}

void StorageRows::skip(std::string cause) {
  constexpr std::size_t kMostCauses = 1000;
  if (skipped_.size() < kMostCauses) skipped_.push_back(std::move(cause));
}

std::vector<Json> StorageRows::finish(std::string_view if_empty) {
  if (rows_.empty()) file_->fail(fmt::format("has no run in it: {}", skipped_.empty() ? if_empty : skipped_.front()));
  for (const std::string& cause : skipped_) file_->warn(cause + " (skipped)");
  return std::move(rows_);
}

Count processes_on_each(Count processes, Count nodes) { return std::max<Count>((processes + nodes / 2) / nodes, 1); }

void warn_if_in_memory(std::string_view path, const LogPlace& file) {
  if (path == "/dev/null" || path == "/dev/zero" || path == "/dev/shm" || path.starts_with("/dev/shm/")) {
    file.warn(fmt::format("{} is in memory, so the test measures no storage; do not calibrate on it", quoted(path)));
  }
}

std::optional<double> parse_with_prefix(std::string_view text, double kilo) {
  text = trim(text);
  const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::optional<double> number = parse_positive(text.substr(0, end));
  const std::string unit = lower_case(trim(text.substr(end)));
  if (!number || unit.empty() || unit.starts_with('b')) return number;
  const std::size_t prefix = std::string_view("kmgtp").find(unit.front());
  if (prefix == std::string_view::npos) return std::nullopt;
  return *number * std::pow(kilo, static_cast<double>(prefix + 1));
}

EchoedCommand::EchoedCommand(std::string_view line) {
  constexpr std::size_t kLongest = 8192;
  std::string text(line.substr(0, kLongest));
  std::erase_if(text, [](char c) { return c == '\'' || c == '"'; });
  lower_ = lower_case(text);
  for (const std::string_view word : split(text, ' ')) {
    if (!word.empty()) words_.emplace_back(word);
    if (!word.starts_with('-')) continue;
    for (const char letter : word.substr(1)) {
      if (std::isalpha(static_cast<unsigned char>(letter)) == 0) break;
      if (!has(letter)) letters_ += letter;
    }
  }
}

std::string_view EchoedCommand::value(std::string_view option) const {
  for (std::size_t at = words_.size(); at-- > 0;) {
    if (!words_[at].starts_with(option)) continue;
    const std::string_view rest = std::string_view(words_[at]).substr(option.size());
    if (rest.empty()) return at + 1 < words_.size() ? std::string_view(words_[at + 1]) : rest;
    return rest.substr(rest.starts_with('=') ? 1 : 0);
  }
  return {};
}

bool EchoedCommand::spells(std::string_view part) const { return mentions(lower_, part); }

}  // namespace epochcast::studies
