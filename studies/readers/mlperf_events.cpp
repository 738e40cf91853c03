#include "studies/readers/mlperf_events.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>

#include "core/input/strict_json.hpp"
#include "core/input/text.hpp"

namespace epochcast::studies {
namespace {

std::optional<double> mlperf_number(const Json& object, const char* key) {
  constexpr double kLargest = 1e15;
  const auto member = object.find(key);
  if (member == object.end()) return std::nullopt;
  std::optional<double> number;
  if (member->is_number()) number = member->get<double>();
  if (member->is_string()) number = parse_number(member->get_ref<const std::string&>());
  return number && std::abs(*number) <= kLargest ? number : std::nullopt;
}

/// Null if it is not JSON.
Json mlperf_json(std::string_view line) {
  // A short record cannot be costly, so it skips the strict check, which would double the time to read a log.
  constexpr std::size_t kShort = 1024;
  if (line.size() < kShort) {
    if (Json record = Json::parse(line, nullptr, false); !record.is_discarded()) return record;
  }
  std::string text(line);
  // Python writes these, though they are not JSON.
  for (const char* word : {"NaN", "-Infinity", "Infinity"}) boost::replace_all(text, word, "null");
  try {
    return parse_strict_json(text, "");
  } catch (const InputError&) {
    return nullptr;
  }
}

/// Its `time_s` is still the clock's reading in milliseconds.
std::optional<MlperfEvent> parse_mlperf_record(std::string_view line) {
  // A record ends with its metadata. Another process may have written more on the same line.
  Json record = mlperf_json(line.substr(0, line.rfind('}') + 1));
  if (const std::size_t end = line.find("}}"); record.is_null() && end != std::string_view::npos)
    record = mlperf_json(line.substr(0, end + 2));
  const std::optional<double> time_ms = mlperf_number(record, "time_ms");
  if (!time_ms || !record["key"].is_string()) return std::nullopt;
  MlperfEvent event{.key = std::string(trim(record["key"].get_ref<const std::string&>())), .time_s = *time_ms};
  const Json value = std::move(record["value"]);
  const Json& metadata = record["metadata"];
  event.counters = {.epoch_num = mlperf_number(metadata, "epoch_num"),
                    .samples_count = mlperf_number(metadata, "samples_count"),
                    .step_num = mlperf_number(metadata, "step_num"),
                    .step = mlperf_number(metadata, "step")};
  event.epoch_count = mlperf_number(metadata, "epoch_count");
  if (event.key == "run_stop") {
    if (metadata.contains("status") && metadata["status"].is_primitive()) event.value = metadata["status"];
  } else if (event.key == "tracked_stats") {
    for (const char* name : {"train_step_time", "train_step_timing", "train_step_timing in s"}) {
      if (const auto seconds = mlperf_number(value, name)) event.value = *seconds;
    }
  } else if (value.is_primitive()) {
    event.value = value;
  }
  return event;
}

/// Some codes print remarks behind the marker, as in ":::MLLOG Weight initialization: ...".
bool is_mlperf_remark(std::string_view line) {
  return line.size() > 1 && line[0] == ' ' && std::isupper(static_cast<unsigned char>(line[1])) != 0 &&
         line.find("time_ms") == std::string_view::npos;
}

}  // namespace

MlperfLog parse_mlperf_log(std::string_view text, const LogPlace& file) {
  constexpr std::size_t kMostBroken = 100'000;
  std::size_t records = 0;
  for (std::size_t at = 0; (at = text.find(kMlperfMarker, at)) != std::string_view::npos; ++at) ++records;
  file.limit(records, kMostLogEvents, "MLLOG records");
  std::vector<MlperfEvent> events;
  events.reserve(records);
  std::size_t broken = 0;
  for (std::size_t at = text.find(kMlperfMarker); at != std::string_view::npos;) {
    const std::size_t start = at + kMlperfMarker.size();
    at = text.find(kMlperfMarker, start);
    const std::string_view rest = text.substr(start, at - start);
    const std::string_view line = rest.substr(0, std::min(rest.find('\r'), rest.find('\n')));
    if (is_mlperf_remark(line)) continue;
    if (auto event = parse_mlperf_record(line)) {
      events.push_back(*std::move(event));
    } else {
      file.limit(++broken, kMostBroken, "garbled MLLOG records");
    }
  }
  if (broken > 0) file.warn(fmt::format("MLLOG records that are cut short or garbled were left out: {}", broken));
  std::stable_sort(events.begin(), events.end(), [](const auto& a, const auto& b) { return a.time_s < b.time_s; });

  const auto is_start = [](const MlperfEvent& event) { return event.key == "run_start"; };
  const auto start = std::find_if(events.begin(), events.end(), is_start);
  if (start == events.end()) file.fail("run_start: is missing, so the log has no run in it");
  const auto stop = std::find_if(start, events.end(), [](const MlperfEvent& event) { return event.key == "run_stop"; });
  const double start_ms = start->time_s;
  if (stop != events.end()) {
    if (std::any_of(stop, events.end(), is_start)) file.warn("holds several runs; only the first was read");
    const auto later = [&](const MlperfEvent& event) { return event.time_s > stop->time_s; };
    events.erase(std::find_if(stop, events.end(), later), events.end());
  }
  for (MlperfEvent& event : events) event.time_s = (event.time_s - start_ms) / 1000;
  return {start_ms, std::move(events)};
}

}  // namespace epochcast::studies
