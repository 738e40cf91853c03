// The report that fio 2 and 3 print by default. Each job is put into the form that it has in the JSON report.

#include "studies/readers/fio_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/input/text.hpp"
#include "studies/readers/benchmark_lines.hpp"
#include "studies/readers/storage_rows.hpp"

namespace epochcast::studies {
namespace {

constexpr std::string_view kFioResultsMark = ": (groupid=";
constexpr std::string_view kFioOptionsMark = ": (g=";

/// What follows the first `label`, up to the next space or punctuation. Empty without the label.
std::string_view fio_value_after(std::string_view text, std::string_view label) {
  const std::size_t at = text.find(label);
  if (at == std::string_view::npos) return "";
  const std::string_view rest = trim(text.substr(at + label.size()));
  return rest.substr(0, rest.find_first_of(" ,/():;%"));
}

/// A figure of fio 3, such as "13.1k", "855MB" or "816MiB". Zero if it is none.
double fio_scaled_figure(std::string_view text) {
  if (mentions(text, "bit")) return 0;
  return parse_with_prefix(text, mentions(text, "i") ? 1024 : 1000).value_or(0);
}

/// The figures of a line such as "read: IOPS=13.1k, BW=816MiB/s (855MB/s)(31.0MiB/38msec)", or in fio 2 of
/// "read : io=1024.0MB, bw=125730KB/s, iops=31432, runt=  8340msec", whose units are all binary. Null if one is
/// missing.
Json fio_direction_of_line(std::string_view text) {
  const std::size_t end = text.find("msec");
  if (end == std::string_view::npos) return nullptr;
  const std::size_t start = text.find_last_not_of(kDigits, end - 1) + 1;
  const double seconds = parse_positive(text.substr(start, end - start)).value_or(0) / 1000;
  if (seconds < 1e-3) return nullptr;
  if (mentions(text, "runt=")) {
    return fio_direction_as_printed(parse_binary_size(fio_value_after(text, "bw=")).value_or(0),
                                    fio_scaled_figure(fio_value_after(text, "iops=")), seconds);
  }
  // The rate stands there three times, each rounded. Some versions lose a carry in rounding, as from 31.97 to 31.0.
  std::array rates{fio_scaled_figure(fio_value_after(text, "BW=")), fio_scaled_figure(fio_value_after(text, "/s (")),
                   fio_scaled_figure(fio_value_after(text, ")(")) / seconds};
  std::ranges::sort(rates);
  return fio_direction_as_printed(rates[1], fio_scaled_figure(fio_value_after(text, "IOPS=")), seconds);
}

/// The options that fio echoes as it starts, such as "a: (g=0): rw=read, bs=..., ioengine=libaio, iodepth=4".
class FioEchoedOptions {
 public:
  void add(const LogLine& line) {
    const Count group = parse_count(fio_value_after(line.text, kFioOptionsMark), 0).value_or(0);
    Json options = Json::object();
    for (const std::string name : {"rw", "ioengine", "iodepth"}) {
      const std::string_view value = fio_value_after(line.text, fmt::format(" {}=", name));
      if (!value.empty()) options[name] = value;
    }
    // A job that writes reads only to verify.
    if (options.value("rw", "").ends_with("write")) options["verify"] = "1";
    keep_common({group, line.text.substr(0, line.text.find(kFioOptionsMark))}, options);
    keep_common({group, ""}, options);
  }

  /// Those that all jobs of this name in the group have, or without a name all of the group.
  [[nodiscard]] Json of(Count group, std::string_view name) const {
    const auto found = common_.find({group, name});
    return found == common_.end() ? Json::object() : found->second;
  }

  [[nodiscard]] std::size_t size() const { return common_.size(); }

 private:
  using Key = std::pair<Count, std::string_view>;

  void keep_common(const Key& key, const Json& options) {
    Json& common = common_.try_emplace(key, options).first->second;
    for (const char* name : {"rw", "ioengine", "iodepth", "verify"}) {
      if (common.value(name, "") != options.value(name, "")) common.erase(name);
    }
  }

  std::map<Key, Json> common_;
};

class FioTextReader {
 public:
  FioTextReader(const LogPlace& file, const std::function<void(const FioRun&)>& take) : file_(&file), take_(&take) {}

  void add(const LogLine& line) {
    if (line.has(kFioOptionsMark) && line.has(" rw=")) {
      if (!entries_.empty()) finish_run();
      options_.add(line);
      file_->limit(options_.size(), 2 * kMostFioJobs, "names of jobs and groups in one report");
    } else if (line.has(kFioResultsMark)) {
      start_job(line);
    } else if (entries_.empty()) {
      return;
    } else if (line.has("Run status group")) {
      summarised_ = true;
    } else if (summarised_) {
      add_drive(line);
    } else if (line.has("IO depths")) {
      for (const char* depth : kFioDepthClasses) {
        entries_.back()["iodepth_level"][depth] =
            parse_positive(fio_value_after(line.text, fmt::format(" {}=", depth))).value_or(0);
      }
    } else if (line.has("errors") && count_after(line.text, "total=")) {
      entries_.back()["total_err"] = 1;
    } else if (line.has("IOPS=") || line.has("runt=")) {
      add_direction(line);
    }
  }

  void finish_run() {
    if (!entries_.empty() && !summarised_)
      file_->warn("is truncated: a report has no \"Run status\", so jobs may be missing; those that it has were read");
    FioRun run{.most_bytes_from_drives = bytes_from_drives_};
    for (Json& entry : entries_) run.jobs.push_back(parse_fio_job(Input(std::move(entry), file_->path), Input()));
    (*take_)(run);
    forget_report();
    options_ = {};
  }

 private:
  void forget_report() {
    entries_.clear();
    bytes_from_drives_.reset();
    summarised_ = false;
  }

  /// Such as "a: (groupid=0, jobs=4): err= 0: pid=10844: Thu Dec 31 18:01:54 2026".
  void start_job(const LogLine& line) {
    const std::string_view name = line.text.substr(0, line.text.find(kFioResultsMark));
    if (name == "All clients") refuse_fio_clients_without_json(*file_);
    const std::string_view process = fio_value_after(line.text, " pid=");
    // A report that follows another with no new start, and is of the same process, is a later one of the same run.
    if (summarised_ && process == first_process_ && !process.empty()) forget_report();
    if (summarised_ && options_.size() > 0) {
      file_->warn(
          "holds several reports after one start, as from several hosts, and each gives its own rows; if they shared "
          "the storage, start them from one fio with --client and --output-format=json");
    }
    if (summarised_) finish_run();
    if (entries_.empty()) first_process_ = process;

    const Count group = parse_count(fio_value_after(line.text, kFioResultsMark), 0).value_or(0);
    const Count processes = count_after(line.text, "jobs=").value_or(1);
    Json options = options_.of(group, processes > 1 ? "" : name);
    options["numjobs"] = std::to_string(processes);
    entries_.push_back({{"jobname", name},
                        {"groupid", group},
                        {"error", count_after(line.text, "err=").value_or(0)},
                        {"job options", std::move(options)}});
    file_->limit(entries_.size(), kMostFioJobs, "jobs in one report");
  }

  void add_direction(const LogLine& line) {
    const std::string direction(trim(line.text.substr(0, line.text.find(':'))));
    if (direction != "read" && direction != "write" && direction != "trim" && direction != "mixed") return;
    Json figures = fio_direction_of_line(line.text);
    if (figures.is_null()) return file_->warn(fmt::format("line {}: is truncated (skipped)", line.number));
    entries_.back()[direction] = std::move(figures);
  }

  /// Such as "nvme0n1: ios=1500/20, sectors=12000/160, merge=0/0, ...". Older versions have no sectors.
  void add_drive(const LogLine& line) {
    const std::optional<double> requests = number_after(line.text, ": ios=");
    if (!requests) return;
    bytes_from_drives_ =
        bytes_from_drives_.value_or(0) + most_bytes_from_drive(*requests, number_after(line.text, ", sectors="));
  }

  const LogPlace* file_;
  const std::function<void(const FioRun&)>* take_;
  FioEchoedOptions options_;
  std::vector<Json> entries_;
  std::string_view first_process_;
  std::optional<double> bytes_from_drives_;
  bool summarised_ = false;
};

}  // namespace

bool is_fio_text(std::string_view text) {
  return mentions(text, kFioResultsMark) || mentions(text, "Run status group");
}

void for_each_fio_text_run(std::string_view text, const LogPlace& file,
                           const std::function<void(const FioRun&)>& take) {
  if (!mentions(text, kFioResultsMark))
    file.fail("has only fio's \"Run status\"; keep the lines of the jobs above it, or use --output-format=json");
  FioTextReader reader(file, take);
  for (BenchmarkLines lines(text, {"Run status group"}); const LogLine* line = lines.next();) reader.add(*line);
  reader.finish_run();
}

}  // namespace epochcast::studies
