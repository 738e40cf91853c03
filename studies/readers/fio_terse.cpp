// fio's terse output, versions 2 to 5: a line for each job, with no header, options or clock. Nothing marks where a
// run ends, but each line gives its share of its group's bandwidth, which shows the lines that belong together.

#include "studies/readers/fio_terse.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/input/text.hpp"
#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

/// Places among the fields of one direction.
enum TerseField : std::uint8_t {
  kTerseKibibytes = 0,
  kTerseRequestsPerSecond = 2,
  kTerseMilliseconds = 3,
  kTerseFirstPercentile = 12,
  kTerseShareOfGroup = 38,
  kTerseSampledKibPerSecond = 39,
};
constexpr double kTerseKibibyte = 1024;
/// fio's own limit on the jobs of one run.
constexpr std::size_t kMostTerseJobsInGroup = 4096;

struct TerseLine {
  std::size_t number = 0;
  FioJob job;
  /// What the job's share implies for its whole group, in each direction. Zero where the share tells nothing: fio gives
  /// 0% without samples of the bandwidth, and at most 100%.
  std::array<double, 2> group_bytes_per_s{};
  bool has_share = false;

  [[nodiscard]] bool shows_group() const { return group_bytes_per_s[0] > 0 || group_bytes_per_s[1] > 0; }
};

/// The fields of a line, without any label before it. A spreadsheet may have quoted them, written their numbers anew,
/// or changed the semicolons to commas or tabs.
class TerseFields {
 public:
  explicit TerseFields(std::string_view line) : line_(line.substr(0, kLongestRead)) {
    std::erase(line_, '"');
    const std::size_t end = line_.find(";fio-");
    if (end != std::string::npos && end > 0 && !parse_number(line_.substr(0, end))) line_.erase(0, end - 1);
    const std::size_t separator = line_.find_first_of(";,\t");
    if (separator != std::string::npos) fields_ = split(line_, line_[separator]);
  }
  // The fields point into the line.
  TerseFields(const TerseFields&) = delete;
  TerseFields& operator=(const TerseFields&) = delete;

  /// From 2 to 5, or zero if the line is not terse output.
  [[nodiscard]] Count version() const {
    const Count stated = parse_count(text(0)).value_or(0);
    // Version 2 does not name fio, but has its percentiles, such as "99.000000%=268".
    const bool has_percentiles = mentions(line_, "%=") && fields_.size() > kTerseFirstPercentile + 4;
    return stated >= 2 && stated <= 5 && (text(1).starts_with("fio-") || has_percentiles) ? stated : 0;
  }

  [[nodiscard]] std::string_view text(std::size_t at) const { return at < fields_.size() ? trim(fields_[at]) : ""; }

  /// Zero if the field is no number.
  [[nodiscard]] double number(std::size_t at) const {
    std::string digits(text(at).substr(0, text(at).find('%')));
    std::ranges::replace(digits, ',', '.');
    return parse_positive(digits).value_or(0);
  }

 private:
  static constexpr std::size_t kLongestRead = 16'384;  ///< The drives' counters and a description may follow.
  std::string line_;
  std::vector<std::string_view> fields_;
};

bool may_be_terse(std::string_view text) { return mentions(text, "%=") || mentions(text, "fio-"); }

/// Nothing if the line is cut short.
std::optional<TerseLine> parse_terse_line(const LogLine& line, const TerseFields& fields, const LogPlace& file) {
  if (!line.has("%=")) return std::nullopt;
  const Count version = fields.version();
  const std::size_t name = version == 2 ? 1 : 2;
  const std::size_t fields_of_direction = version == 5 ? 47 : 41;
  const std::size_t percentiles = name + 3 + kTerseFirstPercentile;
  if (!mentions(fields.text(percentiles), "%=") || mentions(fields.text(percentiles - 1), "%=")) {
    file.fail(
        fmt::format("line {}: its fields are not where fio's terse version {} has them; a job's name may not hold "
                    "the separator",
                    line.number, version));
  }
  // "10.000" and "10,000" would otherwise pass for 10.
  const auto whole_number = [&](std::size_t at) {
    const std::string_view text = fields.text(at);
    if (!parse_number(text) || (text.size() > 4 && text[text.size() - 4] == '.')) {
      file.fail(fmt::format("line {}: field {}: must be a whole number without thousands separators, not {}",
                            line.number, at + 1, quoted(text)));
    }
    return fields.number(at);
  };
  Json entry{{"jobname", fields.text(name)},
             {"groupid", parse_count(fields.text(name + 1), 0).value_or(0)},
             {"error", fields.number(name + 2)}};
  TerseLine parsed{.number = line.number};

  // Reads, writes and, except in version 3, trims. unified_rw_reporting gives their sum after them, or alone.
  std::size_t at = name + 3;
  std::size_t direction = 0;
  const bool only_sum = !mentions(fields.text(at + fields_of_direction + kTerseFirstPercentile), "%=");
  for (; mentions(fields.text(at + kTerseFirstPercentile), "%="); at += fields_of_direction, ++direction) {
    const double seconds = whole_number(at + kTerseMilliseconds) / 1000;
    if (seconds < 1e-3 || direction >= (version == 3 ? 2 : 3)) continue;
    entry[only_sum        ? "mixed"
          : direction < 2 ? kFioDirections.at(direction)
                          : "trim"] =
        fio_direction_as_printed(whole_number(at + kTerseKibibytes) * kTerseKibibyte / seconds,
                                 whole_number(at + kTerseRequestsPerSecond), seconds);
    const double share = fields.number(at + kTerseShareOfGroup) / 100;
    if (direction == 2 || share == 0) continue;
    parsed.has_share = true;
    if (share < 1)
      parsed.group_bytes_per_s.at(direction) = fields.number(at + kTerseSampledKibPerSecond) * kTerseKibibyte / share;
  }
  // The use of the processor starts with a percentage. A direction that is cut short does not.
  constexpr std::size_t kProcessorFields = 5;
  if (!fields.text(at).ends_with('%')) return std::nullopt;
  at += kProcessorFields;
  for (const char* depth : kFioDepthClasses) {
    if (!fields.text(at).ends_with('%')) return std::nullopt;
    entry["iodepth_level"][depth] = fields.number(at++);
  }
  parsed.job = parse_fio_job(Input(std::move(entry), fmt::format("{}: line {}", file.path, line.number)), Input());
  return parsed;
}

std::vector<TerseLine> parse_terse_lines(std::string_view text, const LogPlace& file) {
  std::vector<TerseLine> parsed;
  bool any_cut = false;
  for (LogLines lines(text); const LogLine* line = lines.next();) {
    const TerseFields fields(line->text);
    if (fields.version() == 0) continue;
    std::optional<TerseLine> next = parse_terse_line(*line, fields, file);
    if (!next) {
      any_cut = true;
      file.warn(fmt::format("line {}: is truncated (skipped)", line->number));
    } else if (next->job.name == "All clients") {
      refuse_fio_clients_without_json(file);
    } else if (next->job.bytes() > 0 || !next->job.fault.empty()) {
      parsed.push_back(*std::move(next));
      file.limit(parsed.size(), kMostLogRows, "jobs");
    }
  }
  if (any_cut && parsed.empty()) file.fail("is truncated: no line of fio's terse output is whole");
  return parsed;
}

/// How many of `lines`, from the first on, add up to the bandwidth that lines[witness] gives for its group. Zero if
/// no number does.
std::size_t lines_that_add_up(std::span<const TerseLine> lines, std::size_t witness) {
  const std::size_t direction = lines[witness].group_bytes_per_s[0] > 0 ? 0 : 1;
  const double whole = lines[witness].group_bytes_per_s.at(direction);
  const double tolerance = 0.01 * whole + 2 * kTerseKibibyte;
  double bytes = 0, seconds = 0, least_gap = tolerance;
  std::size_t best = 0;
  for (std::size_t i = 0; i < std::min(lines.size(), kMostTerseJobsInGroup); ++i) {
    const double implied = lines[i].group_bytes_per_s.at(direction);
    if (lines[i].job.group != lines[witness].job.group || (implied > 0 && std::abs(implied - whole) > tolerance)) break;
    const FioTraffic& traffic = lines[i].job.traffic.at(direction);
    bytes += traffic.bytes();
    seconds = std::max(seconds, traffic.seconds);
    if (i < witness || seconds == 0) continue;
    const double gap = std::abs(bytes / seconds - whole);
    if (gap < least_gap) {
      least_gap = gap;
      best = i + 1;
    } else if (best > 0 && bytes / seconds > whole + tolerance) {
      break;
    }
  }
  return best;
}

/// For each line, the first line of its reporting group.
std::vector<std::size_t> first_lines_of_groups(std::span<TerseLine> lines) {
  std::vector<std::size_t> first(lines.size());
  std::size_t settled = 0;  // Lines before this one can join no later group.
  for (std::size_t at = 0; at < lines.size();) {
    first[at] = at;
    if (!lines[at].shows_group()) {
      ++at;
      continue;
    }
    // Lines above whose share tells nothing are taken in only as far as the sum needs them.
    std::size_t start = at;
    std::size_t count = lines_that_add_up(lines.subspan(start), 0);
    while (count == 0 && start > settled && at - start < kMostTerseJobsInGroup) {
      --start;
      count = lines_that_add_up(lines.subspan(start), at - start);
    }
    if (count > 0) {
      std::ranges::fill(std::span(first).subspan(start, count), start);
    } else if (lines[at].job.fault.empty()) {
      lines[at].job.fault =
          fmt::format("line {}: by its share of the bandwidth, the job ran beside others whose lines are missing",
                      lines[at].number);
    }
    at = settled = count > 0 ? start + count : at + 1;
  }
  return first;
}

std::vector<FioRun> terse_groups(std::vector<TerseLine> lines, const LogPlace& file) {
  const std::vector<std::size_t> first = first_lines_of_groups(lines);
  std::vector<FioRun> groups;
  for (std::size_t at = 0; at < lines.size(); ++at) {
    const bool alone = first[at] == at && (at + 1 == lines.size() || first[at + 1] != at);
    if (first[at] == at) groups.emplace_back();
    FioJob& job = groups.back().jobs.emplace_back(lines[at].job);
    // With group_reporting, one line stands for any number of processes.
    job.shows_processes = !alone;
    if (alone && at > 0 && !lines[at].has_share && lines[at - 1].job.group == job.group) {
      file.warn(
          "lines without samples of the bandwidth do not show whether their jobs ran together; each is taken as a "
          "run of its own, as with --group_reporting");
    }
  }
  return groups;
}

/// Puts each group in the place of the last one of its name, if that can be an interim report of it.
std::vector<FioRun> without_interim_groups(std::vector<FioRun> groups, const LogPlace& file) {
  const auto same_job_later = [](const FioJob& earlier, const FioJob& later) {
    for (std::size_t direction = 0; direction < kFioDirections.size(); ++direction) {
      const FioTraffic& before = earlier.traffic.at(direction);
      const FioTraffic& after = later.traffic.at(direction);
      // The bytes in a request must be alike. Compared without dividing, as the requests may be unknown.
      const double ratio_before = before.bytes_per_s * after.requests_per_s;
      const double ratio_after = after.bytes_per_s * before.requests_per_s;
      if (std::abs(ratio_before - ratio_after) > 0.2 * ratio_before) return false;
    }
    const bool stalled = later.seconds() > earlier.seconds() && later.bytes() <= 1.0001 * earlier.bytes();
    return earlier.fault.empty() && later.fault.empty() && !stalled && counts_on_from(earlier, later);
  };
  std::vector<FioRun> kept;
  std::map<std::pair<Count, std::string>, std::size_t> places;
  for (FioRun& group : groups) {
    const auto [place, added] = places.try_emplace({group.jobs.front().group, group.jobs.front().name}, kept.size());
    if (!added && std::ranges::equal(kept[place->second].jobs, group.jobs, same_job_later)) {
      file.warn(
          fmt::format("lines of the job {} count on from one another, so they are taken as interim reports, and "
                      "only the last is read; give separate runs different names",
                      quoted(place->first.second)));
      kept[place->second] = std::move(group);
    } else {
      place->second = kept.size();
      kept.push_back(std::move(group));
    }
  }
  return kept;
}

}  // namespace

bool is_fio_terse(std::string_view text) {
  const auto is_terse = [](const LogLine& line) {
    return may_be_terse(line.text) && TerseFields(line.text).version() > 0;
  };
  return may_be_terse(text) && any_line(text, is_terse);
}

void for_each_fio_terse_run(std::string_view text, const LogPlace& file,
                            const std::function<void(const FioRun&)>& take) {
  for (const FioRun& run : without_interim_groups(terse_groups(parse_terse_lines(text, file), file), file)) take(run);
}

}  // namespace epochcast::studies
