#include "studies/readers/fio_job.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/input/text.hpp"
#include "studies/readers/log_text.hpp"
#include "studies/readers/storage_rows.hpp"

namespace epochcast::studies {
namespace {

/// Engines that wait for each request, so that `iodepth` does nothing.
constexpr std::string_view kSynchronousEngines =
    "sync psync vsync pvsync pvsync2 mmap splice gfapi libhdfs http libcufile libpmem pmemblk dev-dax mtd ime_psync "
    "ime_psyncv";
/// Engines that report bytes, but move none to or from storage.
constexpr std::string_view kEnginesWithoutData =
    "null net netsplice rdma exec cpuio falloc ftruncate e4defrag filecreate filestat filedelete dircreate dirstat "
    "dirdelete";

bool is_among(std::string_view name, std::string_view names) {
  const std::vector<std::string_view> list = split(names, ' ');
  return std::ranges::find(list, name) != list.end();
}

Count fio_count(double number) {
  constexpr double kMost = 1e6;
  return static_cast<Count>(std::clamp(number, 1.0, kMost));
}

/// A time such as "30", "500ms" or "2m". Of a range ("1-5"), the start.
double fio_seconds(std::string_view text) {
  text = text.substr(0, text.find_first_of("-:,"));
  const std::size_t end = std::min(text.find_first_not_of(kDigits), text.size());
  const double number = parse_positive(text.substr(0, end)).value_or(0);
  const std::string unit = lower_case(text.substr(end));
  constexpr std::array<std::pair<std::string_view, double>, 5> kUnits{
      {{"us", 1e-6}, {"ms", 1e-3}, {"m", 60}, {"h", 3600}, {"d", 86'400}}};
  const auto* found = std::ranges::find_if(kUnits, [&](const auto& each) { return unit.starts_with(each.first); });
  return found == kUnits.end() ? number : number * found->second;
}

class FioJobParser {
 public:
  FioJobParser(const Input& entry, const Input& report)
      : entry_(entry),
        own_(entry.find("job options").value_or(Input())),
        global_(report.find("global options").value_or(Input())) {}

  FioJob parse() && {
    // The name goes into a row's id, which must be UTF-8 whatever the text output was in.
    job_.name = Json::parse(compact_json(entry_.text_or("jobname", "job"))).get<std::string>();
    job_.host = entry_.text_or("hostname", "");
    job_.port = entry_.text_or("port", "");
    job_.group = entry_.count_or("groupid", 0, 0);
    job_.settings = compact_json(own_.json());
    if (entry_.number_or("error", 0, Sign::kAny) != 0 || entry_.number_or("total_err", 0, Sign::kAny) != 0) {
      job_.fault = about_job("failed");
      return std::move(job_);
    }
    read_traffic();
    read_processes();
    read_start();
    const std::string engine = option("ioengine");
    job_.queue_depth = queue_depth(engine);
    job_.buffered = !is_on("direct") && option("buffered") != "0";
    job_.path = option(values("directory").empty() ? "filename" : "directory", false);
    if (job_.bytes() > 0 && is_among(engine, kEnginesWithoutData)) {
      job_.fault = about_job(fmt::format("has ioengine={}, which moves no data to or from storage", engine));
    }
    if (const std::string_view limit = throttle(); !limit.empty()) {
      warn(fmt::format("is held back by `{}`, so the storage may be faster than its row; run it without", limit));
    }
    return std::move(job_);
  }

 private:
  [[nodiscard]] std::string about_job(std::string_view what) const {
    return fmt::format("the job {} {}", quoted(job_.name), what);
  }
  void warn(std::string_view what) { job_.warnings.push_back(about_job(what)); }

  /// The job's own value, or else those of the [global] sections. The report does not say which of these preceded it.
  [[nodiscard]] std::vector<std::string> values(std::string_view name) const {
    if (const auto own = own_.find(name)) return {own->text()};
    std::vector<std::string> texts;
    if (const auto global = global_.find(name)) {
      for (const Input& value : global->items()) texts.push_back(value.text());
    }
    return texts;
  }

  /// Empty if it is not set.
  std::string option(std::string_view name, bool must_be_sure = true) {
    const std::vector<std::string> texts = values(name);
    if (texts.size() > 1 && must_be_sure) {
      warn(fmt::format("is taken to have {}={}, the last of several global values; set it in the job's own section",
                       name, quoted(texts.back())));
    }
    return texts.empty() ? "" : texts.back();
  }

  /// An option without a value, such as `stonewall`, is listed with an empty one, or by older versions not at all.
  [[nodiscard]] bool is_on(std::string_view name) const {
    const std::vector<std::string> texts = values(name);
    return !texts.empty() && texts.back() != "0";
  }

  /// The option that limits the job's pace, or nothing.
  [[nodiscard]] std::string_view throttle() const {
    for (const std::string_view name : {"rate", "rate_iops", "thinktime"}) {
      if (is_on(name)) return name;
    }
    return {};
  }

  FioTraffic traffic_of(std::string_view direction) {
    const std::optional<Input> side = entry_.find(direction);
    if (!side) return {};
    const auto figure = [&](std::string_view key) { return side->number_or(key, 0, Sign::kNotNegative); };
    constexpr double kKibibyte = 1024;
    // `bw` is in KiB/s.
    FioTraffic traffic{.bytes_per_s = side->has("bw_bytes") ? figure("bw_bytes") : figure("bw") * kKibibyte,
                       .requests_per_s = figure("iops"),
                       .seconds = figure("runtime") / 1000};
    double bytes = figure("io_bytes");
    if (traffic.seconds >= 1e-3 && bytes > 0) {
      // Before fio 3.0, which added `io_kbytes`, `io_bytes` is in KiB too.
      const bool in_kib = !side->has("io_kbytes") && !side->has("bw_bytes") && bytes < traffic.bytes() / 32;
      if (in_kib) bytes *= kKibibyte;
      const double rate = bytes / traffic.seconds;
      const double gap = std::abs(rate - traffic.bytes_per_s);
      if (gap > 0.05 * rate + kKibibyte) {
        warn(fmt::format("reports {:.4g} bytes/s, but its bytes over its runtime give {:.4g}, which is used",
                         traffic.bytes_per_s, rate));
      }
      if (gap > 1) traffic.bytes_per_s = rate;
      // Old versions round `iops` to a whole number.
      if (figure("total_ios") > 0) traffic.requests_per_s = figure("total_ios") / traffic.seconds;
    }
    if (traffic.bytes_per_s < 1) return {};
    if (traffic.seconds < 1e-3) traffic.seconds = 1;
    return traffic;
  }

  void read_traffic() {
    job_.traffic = {traffic_of("read"), traffic_of("write")};
    // With unified_rw_reporting=both, "mixed" only repeats the sum.
    if (job_.bytes() == 0) split_mixed(traffic_of("mixed"));
    if (traffic_of("trim").bytes() > 0) {
      if (job_.bytes() == 0) job_.fault = about_job("only trims, which is not modelled");
      warn("also trims, which is not modelled and took part of its time");
    }
    // Without verify_backlog, the reads come after the writes, and their time includes the checksums.
    if (job_.traffic[0].bytes() > 0 && job_.traffic[1].bytes() > 0 && is_on("verify") && !is_on("verify_backlog") &&
        is_among(pattern(), "write randwrite")) {
      job_.traffic[0] = {};
      warn("reads only to verify its writes; the reads are left out");
    }
  }

  /// `rw` without what may follow a colon.
  std::string pattern() {
    const std::string text = option("rw");
    return text.substr(0, text.find(':'));
  }

  /// unified_rw_reporting gives only the sum of the directions, so the options must tell them apart.
  void split_mixed(const FioTraffic& sum) {
    if (sum.bytes() == 0) return;
    const std::string rw = pattern();
    if (mentions(rw, "trim")) {
      job_.fault = about_job("counts trims among its bytes; run it without unified_rw_reporting");
    } else if (is_among(rw, "write randwrite")) {
      job_.traffic[1] = sum;
    } else if (!is_among(rw, "rw readwrite randrw")) {
      job_.traffic[0] = sum;
      if (rw.empty()) warn("reports reads and writes as one, and names no `rw`; it is taken to read, as by default");
    } else {
      const double written = parse_number(option("rwmixwrite")).value_or(50);
      const double reads = std::clamp(parse_number(option("rwmixread")).value_or(100 - written) / 100, 0.0, 1.0);
      // The mix is of requests. `bs=4k,64k` gives reads and writes their own sizes.
      const std::string bs = option("bs");
      const std::vector<std::string_view> sizes = split(bs, ',');
      constexpr double kUsualSize = 4096;
      const double read_size = parse_binary_size(sizes[0]).value_or(kUsualSize);
      const double write_size = sizes.size() > 1 ? parse_binary_size(sizes[1]).value_or(kUsualSize) : read_size;
      const double share = reads * read_size / (reads * read_size + (1 - reads) * write_size);
      job_.traffic = {FioTraffic{sum.bytes_per_s * share, sum.requests_per_s * reads, sum.seconds},
                      FioTraffic{sum.bytes_per_s * (1 - share), sum.requests_per_s * (1 - reads), sum.seconds}};
      warn(
          fmt::format("reports reads and writes as one; {:.0f}% of the requests are taken as reads, going by the "
                      "options that it shows; run it with unified_rw_reporting=both to measure each",
                      100 * reads));
    }
  }

  void read_processes() {
    job_.clones = fio_count(parse_binary_size(option("numjobs")).value_or(1));
    // `job_runtime` is summed over the processes of an entry, and `runtime` is that of the longest.
    const double summed_s = entry_.number_or("job_runtime", 0, Sign::kNotNegative) / 1000;
    if (job_.seconds() >= 1 && !is_on("verify")) job_.least_processes = fio_count(summed_s / job_.seconds() + 0.1);
  }

  void read_start() {
    if (const double ms = entry_.number_or("job_start", 0, Sign::kAny); ms > 0) job_.started_s = ms / 1000;
    job_.delay_s = fio_seconds(option("startdelay", false)) + fio_seconds(option("ramp_time", false));
    job_.waits_for = option("wait_for", false);
    job_.beside_previous_group = is_on("new_group") && !is_on("stonewall");
  }

  /// The deepest of fio's classes (1, 2 to 3, 4 to 7, ..., 64 or more) that has 5% of the requests, by its least depth.
  /// Zero if there is no such histogram.
  [[nodiscard]] Count depth_class_reached() const {
    Count reached = 0;
    for (const auto& [name, percent] : entry_.find("iodepth_level").value_or(Input()).members()) {
      const Count least = parse_count(std::string_view(name).substr(name.starts_with(">=") ? 2 : 0)).value_or(0);
      if (percent.number(Sign::kAny) >= 5 && least <= kDeepestClass) reached = std::max(reached, least);
    }
    return reached;
  }

  Count queue_depth(const std::string& engine) {
    const auto depth_of = [](std::string_view text) { return fio_count(parse_binary_size(text).value_or(1)); };
    // Threads submit the requests then, with any engine.
    if (option("io_submit_mode") == "offload") return depth_of(option("iodepth"));
    const std::vector<std::string> engines = values("ioengine");
    if (engines.size() == 1 && is_among(engine, kSynchronousEngines)) return 1;
    const Count reached = depth_class_reached();
    const auto fits = [&](Count depth) {
      return depth >= reached && (depth < 2 * reached || reached == kDeepestClass);
    };
    if (reached == 0) return engine.empty() || is_among(engine, kSynchronousEngines) ? 1 : depth_of(option("iodepth"));
    const std::vector<std::string> depths = values("iodepth");
    if (engines.size() == 1 && depths.size() == 1) {
      const Count depth = depth_of(depths.front());
      if (!fits(depth) && throttle().empty()) {
        warn(fmt::format("has iodepth={}, which is used, but its iodepth_level shows a depth of about {}", depth,
                         reached));
      }
      return depth;
    }
    // The options are in doubt, or missing as before fio 2.3, so the histogram decides.
    const auto fitting =
        std::find_if(depths.rbegin(), depths.rend(), [&](const std::string& text) { return fits(depth_of(text)); });
    return fitting == depths.rend() ? reached : depth_of(*fitting);
  }

  static constexpr Count kDeepestClass = 64;

  Input entry_, own_, global_;
  FioJob job_;
};

}  // namespace

FioJob parse_fio_job(const Input& entry, const Input& report) { return FioJobParser(entry, report).parse(); }

Json fio_direction_as_printed(double bytes_per_s, double requests_per_s, double seconds) {
  if (bytes_per_s >= 1 && requests_per_s >= 1) {
    // Both rates are rounded, and the requests also cut to a whole number.
    const double rounding = 0.015 + 1 / requests_per_s;
    const double size = bytes_per_s / requests_per_s;
    const double power_of_two = std::exp2(std::round(std::log2(size)));
    if (std::abs(size - power_of_two) <= rounding * power_of_two) requests_per_s = bytes_per_s / power_of_two;
  }
  return {{"bw_bytes", bytes_per_s}, {"iops", requests_per_s}, {"runtime", seconds * 1000}};
}

bool counts_on_from(const FioJob& earlier, const FioJob& later) {
  if (!later.fault.empty() || earlier.bytes() == 0) return true;
  const double seconds = later.seconds() - earlier.seconds();
  const double bytes = later.bytes() - earlier.bytes();
  // A second run of the same length has other bytes, but no time in which to have moved them.
  constexpr double kFastestBurst = 100, kRounding = 1e-4;
  return seconds >= 0 && bytes >= -kRounding * earlier.bytes() &&
         bytes <= (kRounding + kFastestBurst * seconds / earlier.seconds()) * earlier.bytes();
}

}  // namespace epochcast::studies
