#include "studies/readers/mlperf_events.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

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

std::optional<MlperfEvent> parse_mlperf_record(std::string_view line) {
  Json record = mlperf_json(line.substr(0, line.rfind('}') + 1));
  const std::optional<double> time_ms = mlperf_number(record, "time_ms");
  if (!time_ms || !record["key"].is_string()) return std::nullopt;
  MlperfEvent event{.key = record["key"].get<std::string>(), .time_ms = *time_ms};
  if (record["value"].is_primitive()) event.value = record["value"];
  const Json& metadata = record["metadata"];
  event.epoch = mlperf_number(metadata, "epoch_num");
  event.step = mlperf_number(metadata, "step_num");
  if (event.key == "run_stop") event.value = metadata.contains("status") ? metadata["status"] : Json();
  return event;
}

}  // namespace

std::vector<MlperfEvent> parse_mlperf_events(std::string_view text, const LogPlace& file) {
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
    if (auto event = parse_mlperf_record(rest.substr(0, std::min(rest.find('\r'), rest.find('\n'))))) {
      events.push_back(*std::move(event));
    } else {
      file.limit(++broken, kMostBroken, "garbled MLLOG records");
    }
  }
  if (broken > 0) file.warn(fmt::format("MLLOG records that are cut short or garbled were left out: {}", broken));
  std::stable_sort(events.begin(), events.end(), [](const auto& a, const auto& b) { return a.time_ms < b.time_ms; });

  const auto is_start = [](const MlperfEvent& event) { return event.key == "run_start"; };
  const auto start = std::find_if(events.begin(), events.end(), is_start);
  if (start == events.end()) file.fail("run_start: is missing, so the log has no run in it");
  const auto stop = std::find_if(start, events.end(), [](const MlperfEvent& event) { return event.key == "run_stop"; });
  if (stop == events.end()) return events;
  if (std::any_of(stop, events.end(), is_start)) file.warn("holds several runs; only the first was read");
  events.erase(
      std::find_if(stop, events.end(), [&](const MlperfEvent& event) { return event.time_ms > stop->time_ms; }),
      events.end());
  return events;
}

}  // namespace epochcast::studies
