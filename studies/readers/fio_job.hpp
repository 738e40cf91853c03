#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "studies/readers/log_format.hpp"

namespace epochcast::studies {

inline constexpr std::array<std::string_view, 2> kFioDirections{"read", "write"};
/// The keys of an entry's `iodepth_level`, in the order in which fio prints them.
inline constexpr std::array kFioDepthClasses{"1", "2", "4", "8", "16", "32", ">=64"};

/// What a job did in one direction, over its own time.
struct FioTraffic {
  double bytes_per_s = 0, requests_per_s = 0, seconds = 0;

  [[nodiscard]] double bytes() const { return bytes_per_s * seconds; }
};

/// An entry of a report: one process, or with `group_reporting` all of a group on one host.
struct FioJob {
  std::string name;
  std::string host, port;  ///< Empty unless fio ran as a client of servers.
  Count group = 0;
  std::array<FioTraffic, 2> traffic;  ///< In the order of kFioDirections.
  Count clones = 1;                   ///< Its `numjobs`.
  Count least_processes = 1;          ///< That the entry stands for, going by their summed run time.
  bool shows_processes = true;        ///< Otherwise the two counts above are unknown.
  Count queue_depth = 1;
  std::optional<double> started_s;     ///< On its host's clock. Only recent versions report it.
  double delay_s = 0;                  ///< From its options: `startdelay` and `ramp_time`.
  std::string waits_for;               ///< The name of a job.
  bool beside_previous_group = false;  ///< It has `new_group` without `stonewall`.
  bool buffered = true;
  std::string path, settings;  ///< `settings` is its own options as text, to tell one run from another.

  std::string fault;                  ///< Why it is no measurement, or nothing.
  std::vector<std::string> warnings;  ///< To be given if it goes into a row.

  [[nodiscard]] double seconds() const { return std::max(traffic[0].seconds, traffic[1].seconds); }
  [[nodiscard]] double bytes() const { return traffic[0].bytes() + traffic[1].bytes(); }
};

FioJob parse_fio_job(const Input& entry, const Input& report);

/// The "read" or "write" of an entry, from the rounded figures of fio's other outputs. A size of request that is within
/// their rounding of a power of two is taken to be that.
Json fio_direction_as_printed(double bytes_per_s, double requests_per_s, double seconds);

/// Whether `later` can be the same job's counters at a later time. They add up from the job's start.
bool counts_on_from(const FioJob& earlier, const FioJob& later);

}  // namespace epochcast::studies
