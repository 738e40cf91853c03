// The output of fio, as JSON, text or terse lines. Jobs that ran together give one row for each direction: all their
// bytes over the time in which any of them ran.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "core/input/text.hpp"
#include "studies/readers/fio_runs.hpp"
#include "studies/readers/fio_terse.hpp"
#include "studies/readers/fio_text.hpp"
#include "studies/readers/log_text.hpp"
#include "studies/readers/storage_rows.hpp"

namespace epochcast::studies {
namespace {

/// A job among those that ran with it.
struct FioMember {
  const FioJob* job;
  Count processes = 1;
  double start_s = 0;  ///< After the first of them on its host.
};
using FioGroup = std::vector<FioMember>;

/// The measured jobs of each reporting group.
std::vector<FioGroup> fio_groups(const FioRun& run, StorageRows& rows) {
  // A report need not list group_reporting, so it shows only in a group's having one entry.
  std::map<std::tuple<Count, std::string_view, std::string_view>, Count> entries;
  for (const FioJob& job : run.jobs) ++entries[{job.group, job.host, job.port}];
  std::map<Count, FioGroup> numbered;
  for (const FioJob& job : run.jobs) {
    if (!job.fault.empty()) {
      rows.skip(job.fault);
    } else if (job.bytes() > 0) {
      const bool merged = entries[{job.group, job.host, job.port}] == 1;
      numbered[job.group].push_back({&job, merged ? std::max(job.clones, job.least_processes) : 1});
      for (const std::string& warning : job.warnings) rows.file().warn(warning);
      warn_if_in_memory(job.path, rows.file());
    }
  }
  std::vector<FioGroup> groups;
  groups.reserve(numbered.size());
  for (auto& [number, group] : numbered) groups.push_back(std::move(group));
  return groups;
}

double longest_job_seconds(const FioGroup& group) {
  double seconds = 0;
  for (const FioMember& member : group) seconds = std::max(seconds, member.job->seconds());
  return seconds;
}

/// `stonewall` starts a group after the one before, but `new_group` starts one beside it, on the same storage.
std::vector<FioGroup> join_concurrent_groups(std::vector<FioGroup> groups, double elapsed_s, const LogPlace& file) {
  double in_turn_s = 0;
  for (const FioGroup& group : groups) in_turn_s += longest_job_seconds(group);
  const bool had_time_in_turn = elapsed_s + 1 >= in_turn_s;
  std::vector<FioGroup> joined;
  for (FioGroup& group : groups) {
    const FioJob& job = *group.front().job;
    const FioJob* before = joined.empty() ? nullptr : joined.back().front().job;
    bool beside = before != nullptr && job.beside_previous_group && (elapsed_s == 0 || !had_time_in_turn);
    if (before != nullptr && job.started_s && before->started_s && job.host == before->host) {
      beside = std::abs(*job.started_s - *before->started_s) < before->seconds() / 2;
    }
    if (beside) {
      file.warn(
          fmt::format("the group of the job {} ran beside that of {}, so they are summed; `stonewall` would part them",
                      quoted(job.name), quoted(before->name)));
      joined.back().insert(joined.back().end(), group.begin(), group.end());
    } else {
      joined.push_back(std::move(group));
    }
  }
  if (joined.size() > 1 && joined.size() == groups.size() && elapsed_s > 0 && !had_time_in_turn) {
    file.warn(
        fmt::format("its groups took {:.4g} s together, and fio only {:.4g} s, so some ran at once and their rows "
                    "are only their shares; part them with `stonewall`",
                    in_turn_s, elapsed_s));
  }
  return joined;
}

/// Sets each job's start, from the clock where fio reports it and else from the options.
void place_in_time(FioGroup& group) {
  const bool clocked =
      std::ranges::all_of(group, [](const FioMember& each) { return each.job->started_s.has_value(); });
  std::map<std::pair<std::string_view, std::string_view>, double> end_of_job;
  std::map<std::string_view, double> first_on_host;
  for (FioMember& member : group) {
    const FioJob& job = *member.job;
    const double awaited_s = job.waits_for.empty() ? 0 : end_of_job[{job.host, job.waits_for}];
    member.start_s = clocked ? job.started_s.value_or(0) : std::max(job.delay_s, awaited_s);
    double& end_s = end_of_job[{job.host, job.name}];
    end_s = std::max(end_s, member.start_s + job.seconds());
    double& first_s = first_on_host.try_emplace(job.host, member.start_s).first->second;
    first_s = std::min(first_s, member.start_s);
  }
  // Processes that are started together still begin a little apart, which fio's own totals ignore too.
  constexpr double kStartJitterSeconds = 0.25;
  for (FioMember& member : group) {
    member.start_s -= first_on_host[member.job->host];
    if (clocked && member.start_s < kStartJitterSeconds && member.job->waits_for.empty()) member.start_s = 0;
  }
}

struct FioActivity {
  double busy_s = 0;
  Count most_processes = 0;  ///< At any one time.
};

/// `seconds` gives the time for which a job counts as running.
template <class RunTime>
FioActivity activity_of(const FioGroup& group, const RunTime& seconds) {
  std::vector<std::pair<double, Count>> changes;
  for (const FioMember& member : group) {
    if (seconds(*member.job) <= 0) continue;
    changes.emplace_back(member.start_s, member.processes);
    changes.emplace_back(member.start_s + seconds(*member.job), -member.processes);
  }
  std::ranges::sort(changes);
  FioActivity activity;
  Count running = 0;
  double previous_s = 0;
  for (const auto& [time_s, change] : changes) {
    if (running > 0) activity.busy_s += time_s - previous_s;
    running += change;
    previous_s = time_s;
    activity.most_processes = std::max(activity.most_processes, running);
  }
  return activity;
}

/// The jobs' traffic in one direction as if it were one job's.
FioTraffic total_traffic(const FioGroup& group, std::size_t direction, const LogPlace& file) {
  FioTraffic total{.seconds =
                       activity_of(group, [&](const FioJob& job) { return job.traffic.at(direction).seconds; }).busy_s};
  if (total.seconds < 1e-4) return {};
  double sum_of_rates = 0;
  for (const FioMember& member : group) {
    const FioTraffic& traffic = member.job->traffic.at(direction);
    total.bytes_per_s += traffic.bytes_per_s * (traffic.seconds / total.seconds);
    total.requests_per_s += traffic.requests_per_s * (traffic.seconds / total.seconds);
    sum_of_rates += traffic.bytes_per_s;
  }
  constexpr double kEvenEnough = 1.25;
  if (sum_of_rates > kEvenEnough * total.bytes_per_s) {
    file.warn(
        fmt::format("the jobs with {} did not all {} for the same time: their rates add up to {:.4g} bytes/s, but "
                    "all bytes over the whole time give {:.4g}, which is used; `time_based` keeps all busy",
                    quoted(group.front().job->name), kFioDirections.at(direction), sum_of_rates, total.bytes_per_s));
  }
  return total;
}

void add_fio_group(FioGroup& group, StorageRows& rows) {
  place_in_time(group);
  std::set<std::string_view> hosts;
  double processes = 0, streams = 0;
  for (const FioMember& member : group) {
    hosts.insert(member.job->host);
    processes += static_cast<double>(member.processes);
    streams += static_cast<double>(member.processes * member.job->queue_depth);
  }
  const auto nodes = static_cast<Count>(hosts.size());
  const FioActivity whole = activity_of(group, [](const FioJob& job) { return job.seconds(); });
  const std::array totals{total_traffic(group, 0, rows.file()), total_traffic(group, 1, rows.file())};
  const double both_s = std::max(totals[0].seconds + totals[1].seconds - whole.busy_s, 0.0);
  const bool shows_processes = group.front().job->shows_processes;
  if (!shows_processes && !rows.file().stated.has("processes_per_node")) {
    rows.file().warn(
        "processes_per_node: a terse line does not show how many jobs it sums; state them with --set "
        "processes_per_node=N");
  }
  for (std::size_t direction = 0; direction < totals.size(); ++direction) {
    const FioTraffic& total = totals.at(direction);
    if (total.bytes_per_s < 1) continue;
    const double other_bytes_per_s = totals.at(1 - direction).bytes_per_s * (both_s / total.seconds);
    rows.add({.label = fmt::format("{}:{}", group.front().job->name, kFioDirections.at(direction)),
              .tier = "local",
              .access = kFioDirections.at(direction),
              .nodes = nodes,
              .processes_per_node = shows_processes ? processes_on_each(whole.most_processes, nodes) : 0,
              .queue_depth = std::llround(streams / processes),
              .transfer_bytes = total.requests_per_s < 1e-6 ? 0 : total.bytes_per_s / total.requests_per_s,
              .traffic_share = total.bytes_per_s / (total.bytes_per_s + other_bytes_per_s),
              .rate = total.bytes_per_s});
  }
}

void check_fio_page_cache(const FioRun& run, const LogPlace& file) {
  // The drives' counters are sampled four times a second, and miss a shorter job.
  constexpr double kShortestSeconds = 1;
  double bytes = 0;
  for (const FioJob& job : run.jobs) {
    if (job.fault.empty() && job.buffered && job.traffic[0].seconds >= kShortestSeconds)
      bytes += job.traffic[0].bytes();
  }
  if (bytes > 0 && run.most_bytes_from_drives && *run.most_bytes_from_drives < bytes / 2) {
    file.warn(
        fmt::format("fio read {:.4g} bytes, but by disk_util the drives gave under half of them, so the rest came "
                    "from the page cache; run it with direct=1",
                    bytes));
  }
}

bool is_fio_json(std::string_view text) { return mentions(text, "\"fio version\""); }

std::vector<Json> read_fio(std::string_view text, const LogPlace& file) {
  // fio can print several forms at once. The one that says most is read.
  const auto for_each_run = is_fio_json(text)   ? for_each_fio_json_run
                            : is_fio_text(text) ? for_each_fio_text_run
                                                : for_each_fio_terse_run;
  StorageRows rows(file);
  for_each_run(text, file, [&](const FioRun& run) {
    for (FioGroup& group : join_concurrent_groups(fio_groups(run, rows), run.elapsed_s, file))
      add_fio_group(group, rows);
    check_fio_page_cache(run, file);
  });
  std::vector<Json> read = rows.finish("no fio job read or wrote anything");
  if (!file.stated.has("tier")) file.warn("tier: taken as local; state --set tier=shared for a parallel file system");
  return read;
}

bool is_fio(std::string_view text) { return is_fio_json(text) || is_fio_text(text) || is_fio_terse(text); }

}  // namespace

LogFormat fio_format() { return {.name = "fio", .matches = is_fio, .read = read_fio, .is_csv = true}; }

}  // namespace epochcast::studies
