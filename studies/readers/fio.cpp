// The output of `fio --output-format=json`. The jobs of a group run together, and give one row for each direction.

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <filesystem>
#include <map>

#include "core/input/text.hpp"
#include "studies/readers/log_format.hpp"
#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

constexpr std::array kFioDirections{"read", "write"};

struct FioGroup {
  std::string name;
  Count processes = 0, queue_depth = 1;
  std::array<double, 2> bytes_per_s{}, iops{};
};

/// A job's option, or else the global one, or else nothing.
std::string fio_option(const Input& report, const Input& job, std::string_view name) {
  for (const auto& options : {job.find("job options"), report.find("global options")}) {
    if (options && options->has(name)) return options->at(name).text();
  }
  return "";
}

/// `merged`: the entry stands for all of its numjobs clones.
void add_fio_job(FioGroup& group, const Input& report, const Input& job, bool merged) {
  constexpr Count kMostJobs = 1'000'000;
  const auto count = [&](std::string_view name) {
    return std::min(parse_count(fio_option(report, job, name)).value_or(1), kMostJobs);
  };
  if (group.name.empty()) group.name = job.text_or("jobname", "job");
  group.processes += merged ? count("numjobs") : 1;
  const std::string engine = fio_option(report, job, "ioengine");
  if (!engine.empty() && !mentions(engine, "sync")) group.queue_depth = count("iodepth");
  for (std::size_t i = 0; i < kFioDirections.size(); ++i) {
    const std::optional<Input> side = job.find(kFioDirections.at(i));
    if (!side) continue;
    // Before fio 3.0 there is only `bw`, in KiB/s.
    group.bytes_per_s.at(i) += side->has("bw_bytes") ? side->at("bw_bytes").number(Sign::kNotNegative)
                                                     : side->at("bw").number(Sign::kNotNegative) * 1024;
    group.iops.at(i) += side->at("iops").number(Sign::kNotNegative);
  }
}

std::vector<Json> read_fio(std::string_view text, const LogPlace& file) {
  // fio puts its notes and warnings around the JSON.
  const std::size_t start = trim(text).starts_with('{') ? 0 : text.find("\n{");
  if (start == std::string_view::npos) {
    file.fail("is fio's text output; run fio with --output-format=json");
  }
  text.remove_prefix(start);
  const std::size_t end = text.find("\n}");
  const Input report = Input::parse(end == std::string_view::npos ? text : text.substr(0, end + 2), file.path);
  const auto jobs = report.at("jobs").items();
  const auto group_of = [](const Input& job) { return job.count_or("groupid", 0, 0); };
  // The report omits options without a value, so group_reporting shows only in a group's having one entry.
  std::map<Count, Count> entries;
  for (const Input& job : jobs) ++entries[group_of(job)];
  std::map<Count, FioGroup> groups;
  for (const Input& job : jobs) {
    if (job.number_or("error", 0, Sign::kAny) != 0) {
      file.warn(fmt::format("the job {} failed (skipped)", quoted(job.text_or("jobname", ""))));
    } else {
      add_fio_job(groups[group_of(job)], report, job, entries[group_of(job)] == 1);
    }
  }
  std::vector<Json> rows;
  for (const auto& [number, group] : groups) {
    for (std::size_t i = 0; i < kFioDirections.size(); ++i) {
      const double bandwidth = group.bytes_per_s.at(i);
      if (bandwidth < 1 || group.iops.at(i) < 1e-6) continue;
      Json row = Json::object();
      row["id"] = fmt::format("{}:{}:{}", std::filesystem::path(file.path).filename().string(), group.name,
                              kFioDirections.at(i));
      row["tier"] = "local";
      row["access"] = kFioDirections.at(i);
      row["nodes"] = 1;
      row["processes_per_node"] = group.processes;
      row["queue_depth"] = group.queue_depth;
      row["transfer_bytes"] = std::round(bandwidth / group.iops.at(i));
      row["traffic_share"] = bandwidth / (group.bytes_per_s[0] + group.bytes_per_s[1]);
      row["bandwidth_bytes_per_s"] = bandwidth;
      row["raw"] = file.path;
      rows.push_back(std::move(row));
    }
  }
  if (rows.empty()) file.fail("has no run in it: no fio job read or wrote anything");
  if (!file.stated.has("tier")) file.warn("tier: taken as local; state --set tier=shared for a parallel file system");
  return rows;
}

}  // namespace

LogFormat fio_format() {
  return {"fio",
          [](std::string_view text) { return mentions(text, "\"fio version\"") || mentions(text, "Run status group"); },
          read_fio};
}

}  // namespace epochcast::studies
