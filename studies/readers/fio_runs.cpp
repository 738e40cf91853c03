#include "studies/readers/fio_runs.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <tuple>

#include "studies/readers/fio_reports.hpp"

namespace epochcast::studies {
namespace {

/// Whether the entries of one job on one server are rounds of `size` entries, each counting on from the one before.
bool are_interim_rounds(const std::vector<FioJob>& entries, std::size_t size) {
  if (entries.size() <= size || entries.size() % size != 0) return false;
  for (std::size_t i = size; i < entries.size(); ++i) {
    if (!counts_on_from(entries[i - size], entries[i])) return false;
  }
  constexpr double kLeastSecondsGained = 0.1;
  return entries.back().seconds() - entries[size - 1].seconds() > kLeastSecondsGained;
}

/// A client puts its servers' interim reports and their last ones in one list. Returns whether there were any.
bool drop_interim_entries(std::vector<FioJob>& jobs) {
  std::map<std::tuple<std::string, std::string, Count, std::string, std::string>, std::size_t> places;
  std::vector<std::vector<FioJob>> series;
  for (FioJob& job : jobs) {
    const auto [place, added] =
        places.try_emplace({job.host, job.port, job.group, job.name, job.settings}, series.size());
    if (added) series.emplace_back();
    series[place->second].push_back(std::move(job));
  }
  const std::size_t before = jobs.size();
  jobs.clear();
  for (const std::vector<FioJob>& entries : series) {
    const auto clones = static_cast<std::size_t>(entries.back().clones);
    const bool merged = entries.back().least_processes > 1 || entries.size() % clones != 0;
    const std::size_t round = merged ? 1 : clones;
    jobs.insert(jobs.end(), are_interim_rounds(entries, round) ? entries.end() - round : entries.begin(),
                entries.end());
  }
  return jobs.size() < before;
}

double bytes_of_jobs(const std::vector<FioJob>& jobs) {
  double bytes = 0;
  for (const FioJob& job : jobs) bytes += job.bytes();
  return bytes;
}

void take_servers_jobs(std::vector<FioJob>& jobs, const LogPlace& file) {
  const auto sums =
      std::stable_partition(jobs.begin(), jobs.end(), [](const FioJob& job) { return job.name != "All clients"; });
  if (!jobs.empty() && sums == jobs.begin()) {
    file.fail(
        "has only the sum over \"All clients\", which tells neither the nodes nor the groups; keep each client's");
  }
  const double summed = sums == jobs.end() ? 0 : jobs.back().bytes();
  jobs.erase(sums, jobs.end());
  // A job with a fault or a warning may have had bytes left out, which the sum includes.
  const bool all_plain =
      std::ranges::all_of(jobs, [](const FioJob& job) { return job.fault.empty() && job.warnings.empty(); });
  if (!drop_interim_entries(jobs) && all_plain && summed > 1.01 * bytes_of_jobs(jobs)) {
    file.warn(fmt::format("\"All clients\" moved {:.4g} bytes, but the listed ones, which are used, only {:.4g}",
                          summed, bytes_of_jobs(jobs)));
  }
}

std::optional<double> most_read_from_drives(const Input& report) {
  const std::optional<Input> drives = report.find("disk_util");
  if (!drives || drives->json().empty()) return std::nullopt;
  double bytes = 0;
  for (const Input& drive : drives->items()) {
    if (!drive.has("read_ios")) return std::nullopt;
    const std::optional<Input> sectors = drive.find("read_sectors");
    bytes += most_bytes_from_drive(drive.at("read_ios").number(Sign::kAny),
                                   sectors ? std::optional(sectors->number(Sign::kAny)) : std::nullopt);
  }
  return bytes;
}

FioRun parse_fio_run(const Input& report, const LogPlace& file) {
  FioRun run{.reported_s = report.has("timestamp_ms") ? report.at("timestamp_ms").number(Sign::kAny) / 1000
                                                      : report.number_or("timestamp", 0, Sign::kAny),
             .clock_step_s = report.has("timestamp_ms") ? 1e-3 : 1,
             .most_bytes_from_drives = most_read_from_drives(report)};
  const bool of_servers = report.has("client_stats");
  for (const Input& entry : report.at(of_servers ? "client_stats" : "jobs").items()) {
    run.jobs.push_back(parse_fio_job(entry, report));
    file.limit(run.jobs.size(), kMostFioJobs, "jobs in one report");
    run.elapsed_s = std::max(run.elapsed_s, entry.number_or("elapsed", 0, Sign::kAny));
  }
  if (of_servers) take_servers_jobs(run.jobs, file);
  return run;
}

/// Whether `later` was already running when `earlier` was reported. Unknown without timestamps, or if they are too
/// coarse.
std::optional<bool> overlap_in_time(const FioRun& earlier, const FioRun& later) {
  if (earlier.reported_s <= 0 || later.reported_s <= 0) return std::nullopt;
  double least_seconds = later.elapsed_s - 1;
  for (const FioJob& job : later.jobs) least_seconds = std::max(least_seconds, job.seconds());
  const double apart_s = std::abs(later.reported_s - earlier.reported_s);
  if (apart_s >= least_seconds) return false;
  return apart_s + later.clock_step_s <= least_seconds ? std::optional(true) : std::nullopt;
}

bool is_interim_report_of(const FioRun& earlier, const FioRun& later) {
  const auto same_job = [](const FioJob& a, const FioJob& b) {
    return std::tie(a.name, a.group, a.host, a.settings) == std::tie(b.name, b.group, b.host, b.settings);
  };
  const std::optional<bool> overlap = overlap_in_time(earlier, later);
  if (overlap == false || !std::ranges::equal(earlier.jobs, later.jobs, same_job)) return false;
  // The counters start again after ramp_time, but the clock does not.
  const bool clock_ran_on = overlap && later.elapsed_s > earlier.elapsed_s;
  return clock_ran_on || std::ranges::equal(earlier.jobs, later.jobs, counts_on_from);
}

}  // namespace

double most_bytes_from_drive(double read_requests, std::optional<double> read_sectors) {
  constexpr double kSectorBytes = 512, kLargestRequestBytes = 16 << 20;
  return read_sectors ? *read_sectors * kSectorBytes : read_requests * kLargestRequestBytes;
}

void refuse_fio_clients_without_json(const LogPlace& file) {
  file.fail("is from `fio --client`, and does not say on which host each job ran; run it with --output-format=json");
}

void for_each_fio_json_run(std::string_view text, const LogPlace& file,
                           const std::function<void(const FioRun&)>& take) {
  std::optional<FioRun> latest;
  for_each_fio_report(text, file, [&](const Input& report) {
    FioRun run = parse_fio_run(report, file);
    if (latest && !is_interim_report_of(*latest, run)) {
      if (overlap_in_time(*latest, run) == true) {
        file.warn(
            "holds several runs of fio that overlap in time, and each gives its own rows; if they shared the storage, "
            "start them from one fio with --client");
      }
      take(*latest);
    }
    latest = std::move(run);
  });
  if (latest) take(*latest);
}

}  // namespace epochcast::studies
