#include "studies/readers/kineto_trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/input/strict_json.hpp"
#include "core/input/text.hpp"
#include "platforms/placement.hpp"
#include "studies/readers/kineto_fields.hpp"
#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

bool multiplies_matrices(std::string_view name) {
  static const std::set<std::string_view> products{"aten::convolution", "aten::conv1d", "aten::conv2d", "aten::conv3d",
                                                   "aten::linear",      "aten::matmul", "aten::mm",     "aten::addmm",
                                                   "aten::bmm",         "aten::baddbmm"};
  return products.contains(name);
}

/// A thread's number was text in 2021.
std::size_t thread_of(const Json& event) { return std::hash<Json>()(trace_member(event, "tid")); }

/// Marks the backends' own records, and whatever runs on the threads that only serve a backend.
void mark_backend_events(KinetoTrace& trace) {
  using enum CollectiveRecord::Level;
  std::set<std::size_t> serving;
  std::set<std::size_t> training;
  for (HostEvent& event : trace.host) {
    if (event.backward || event.name.starts_with("ProfilerStep#") || event.name.starts_with("Optimizer.step"))
      training.insert(event.thread);
    if (!event.record) continue;
    const CollectiveRecord::Level level = trace.records[*event.record].level;
    event.of_backend = level == kLaunch || level == kHostBackend;
    if (level == kHostBackend) serving.insert(event.thread);
  }
  for (HostEvent& event : trace.host)
    event.of_backend = event.of_backend || (serving.contains(event.thread) && !training.contains(event.thread));
}

/// A backend's record can outlast its call, and so encloses nothing.
void find_parents(std::vector<HostEvent>& events) {
  std::map<std::size_t, std::vector<std::size_t>> open_on_thread;
  for (std::size_t index = 0; index < events.size(); ++index) {
    HostEvent& event = events[index];
    std::vector<std::size_t>& open = open_on_thread[event.thread];
    while (!open.empty() && events[open.back()].end <= event.start) open.pop_back();
    if (!open.empty()) event.parent = open.back();
    if (!event.of_backend || mentions(event.name, "::")) open.push_back(index);
  }
}

/// Takes the events one at a time, so that a large trace is never in memory as JSON.
class TraceCollector {
 public:
  void add(const Json& event) {
    const std::string category = lower_case(trace_text(trace_member(event, "cat")));
    const std::optional<double> start = trace_number(trace_member(event, "ts"));
    const std::optional<double> length = trace_number(trace_member(event, "dur"));
    if (event.contains("totalGlobalMem")) device_names_.emplace_back(trace_text(trace_member(event, "name")));
    if (trace_member(event, "ph") != "X" || !start || !length) return;
    const std::string_view name = trace_text(trace_member(event, "name"));
    const Json& args = trace_member(event, "args");
    const std::optional<double> correlation = trace_number(trace_member(args, "correlation"));
    if (category == "cpu_op" || category == "operator" || category == "user_annotation") {
      add_host({.name = std::string(name),
                .start = *start,
                .end = *start + *length,
                .thread = thread_of(event),
                .annotation = category == "user_annotation" || name.starts_with("autograd::engine")},
               args);
    } else if (correlation && (category.ends_with("runtime") || category == "cuda_driver")) {
      launches_[*correlation] = *start;
    } else if (correlation && (category == "kernel" || category.ends_with("memcpy") || category.ends_with("memset"))) {
      if (const std::optional<CollectiveRecord> record = record_of_kernel(name, args)) {
        collectives_.emplace_back(*correlation, CollectiveKernel{std::nullopt, *start, *start + *length, *record});
      } else {
        kernels_.emplace_back(*correlation, DeviceEvent{0, *start, *start + *length, mentions(name, "HtoD")});
      }
      if (category == "kernel") devices_.insert(trace_number(trace_member(args, "device")).value_or(0));
      tf32_ = tf32_ || mentions(name, "tf32");
    }
  }

  KinetoTrace finish(const Json& rest, const LogPlace& file) {
    if (devices_.size() > 1) file.fail("has kernels on several GPUs; profile one process with one GPU");
    if (!devices_.empty() && *devices_.begin() < static_cast<double>(device_names_.size())) {
      trace_.device_name = device_names_[static_cast<std::size_t>(*devices_.begin())];
    }
    trace_.precision = precision();
    read_ranks(trace_member(rest, "distributedInfo"));
    for (auto& [correlation, kernel] : collectives_) {
      if (const auto launch = launches_.find(correlation); launch != launches_.end()) kernel.launched = launch->second;
      trace_.collective_kernels.push_back(kernel);
    }
    std::ranges::stable_sort(trace_.collective_kernels, {}, &CollectiveKernel::start);
    for (auto& [correlation, kernel] : kernels_) {
      const auto launch = launches_.find(correlation);
      if (launch == launches_.end()) continue;  // Launched before the profile began.
      kernel.launched = launch->second;
      trace_.device.push_back(kernel);
    }
    std::stable_sort(trace_.device.begin(), trace_.device.end(),
                     [](const DeviceEvent& a, const DeviceEvent& b) { return a.launched < b.launched; });
    std::stable_sort(trace_.host.begin(), trace_.host.end(), [](const HostEvent& a, const HostEvent& b) {
      return std::pair(a.start, -a.end) < std::pair(b.start, -b.end);
    });
    mark_backend_events(trace_);
    find_parents(trace_.host);
    return std::move(trace_);
  }

 private:
  void add_host(HostEvent event, const Json& args) {
    if (const auto sequence = trace_number(trace_member(args, "Sequence number")))
      event.sequence = static_cast<Count>(*sequence);
    event.backward = event.sequence && trace_number(trace_member(args, "Fwd thread id")) > 0;
    event.inputs = trace_shapes(input_dims(args));
    event.arguments = trace_shapes(trace_member(args, "Concrete Inputs"));
    event.elements = input_elements(args, 0).value_or(0);
    const std::optional<ElementType> type = input_type(args, 0);
    event.type = type.value_or(ElementType());
    if (type && !type->counts && multiplies_matrices(event.name))
      ++products_[type->bytes == 8 ? "fp64" : type->precision];
    if (const std::optional<CollectiveRecord> record = record_of_event(event.name, args)) {
      event.record = trace_.records.size();
      trace_.records.push_back(*record);
    }
    trace_.host.push_back(std::move(event));
  }

  /// Under autocast a product is recorded in fp32 as it is called, and again in 16 bits as it runs.
  std::string_view precision() {
    if (products_["bf16"] + products_["fp16"] > 0)
      return products_["bf16"] >= products_["fp16"] ? "bf16" : "mixed-fp16";
    if (products_["fp64"] > products_["fp32"]) return "fp64";
    return tf32_ ? "tf32" : "fp32";
  }

  /// Where the trace does not state the job's size, its largest group does.
  void read_ranks(const Json& info) {
    for (const CollectiveRecord& record : trace_.records) trace_.ranks = std::max(trace_.ranks, record.group_ranks);
    if (const std::optional<double> stated = trace_number(trace_member(info, "world_size")))
      trace_.ranks = static_cast<Count>(std::clamp<double>(*stated, 1, kMostRanks));
    for (const Json& group : trace_member(info, "pg_config")) {
      const double size = trace_number(trace_member(group, "pg_size")).value_or(0);
      trace_.has_subgroups = trace_.has_subgroups || (size > 1 && size < static_cast<double>(trace_.ranks));
    }
  }

  KinetoTrace trace_;
  std::vector<std::string> device_names_;
  std::set<double> devices_;
  std::map<double, double> launches_;
  std::vector<std::pair<double, DeviceEvent>> kernels_;
  std::vector<std::pair<double, CollectiveKernel>> collectives_;
  std::map<std::string_view, std::size_t> products_;  ///< By precision.
  bool tf32_ = false;
};

}  // namespace

KinetoTrace parse_kineto_trace(std::string_view text, const LogPlace& file) {
  constexpr int kEventDepth = 2;
  constexpr int kMostValuesInEvent = 1'000'000;
  TraceCollector collector;
  std::size_t events = 0;
  int keys = 0;
  int values = 0;
  const auto take_events = [&](int depth, Json::parse_event_t kind, Json& parsed) {
    // Past these, the library's time is quadratic.
    keys += kind == Json::parse_event_t::key || kind == Json::parse_event_t::object_start ? 1 : 0;
    if (depth > kDeepestJson || keys > kMostKeysInObject || ++values > kMostValuesInEvent) {
      file.fail("traceEvents: an event is larger or nested deeper than the limits for JSON");
    }
    if (depth != kEventDepth || kind != Json::parse_event_t::object_end) return true;
    file.limit(++events, kMostLogEvents, "events; profile fewer steps");
    collector.add(parsed);
    keys = values = 0;
    return false;
  };
  try {
    const Json rest = Json::parse(text, take_events);
    return collector.finish(rest, file);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    file.fail(fmt::format("not valid JSON: {}", message.substr(message.find("] ") + 2, 200)));
  }
}

}  // namespace epochcast::studies
