#include "studies/readers/kineto_trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/input/strict_json.hpp"
#include "core/input/text.hpp"
#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

const Json& trace_member(const Json& object, const char* key) {
  static const Json missing;
  const auto found = object.find(key);
  return found == object.end() ? missing : *found;
}

std::string_view trace_text(const Json& value) {
  return value.is_string() ? value.get_ref<const std::string&>() : std::string_view();
}

std::optional<double> trace_number(const Json& value) {
  constexpr double kLargest = 1e18;
  const std::optional<double> number = value.is_number() ? value.get<double>() : parse_number(trace_text(value));
  return number && *number >= 0 && *number <= kLargest ? number : std::nullopt;
}

/// `[64, 3, 7, 7]`, as a list or as text. Empty for anything else.
TraceShape trace_shape(const Json& value) {
  constexpr std::size_t kMostAxes = 8;
  constexpr double kLongest = 1e9;
  std::vector<std::optional<double>> extents;
  if (value.is_array()) std::transform(value.begin(), value.end(), std::back_inserter(extents), trace_number);
  if (std::string_view text = trace_text(value); !text.empty()) {
    if (text.starts_with('[')) text = text.substr(1, text.size() - 2);
    for (const std::string_view piece : split(text, ',')) extents.push_back(parse_number(piece));
  }
  TraceShape shape;
  for (const std::optional<double>& extent : extents) {
    if (!extent || *extent < 0 || *extent > kLongest || extents.size() > kMostAxes) return {};
    shape.push_back(static_cast<Count>(*extent));
  }
  return shape;
}

std::vector<TraceShape> trace_shapes(const Json& list) {
  std::vector<TraceShape> shapes;
  if (list.is_array()) std::transform(list.begin(), list.end(), std::back_inserter(shapes), trace_shape);
  return shapes;
}

double bytes_of_type(std::string_view type) {
  if (mentions(type, "Half") || mentions(type, "BFloat16")) return 2;
  return type == "double" || type == "Double" ? 8 : 4;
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
      add_host({.name = std::string(name), .start = *start, .end = *start + *length}, args);
    } else if (correlation && (category.ends_with("runtime") || category == "cuda_driver")) {
      launches_[*correlation] = *start;
    } else if (correlation && (category == "kernel" || category.ends_with("memcpy") || category.ends_with("memset"))) {
      kernels_.emplace_back(*correlation, DeviceEvent{0, *start, *start + *length, name.starts_with("nccl")});
      if (category == "kernel") devices_.insert(trace_number(trace_member(args, "device")).value_or(0));
      if (mentions(name, "tf32") && trace_.precision == "fp32") trace_.precision = "tf32";
    }
  }

  KinetoTrace finish(const Json& rest, const LogPlace& file) {
    if (devices_.size() > 1) file.fail("has kernels on several GPUs; profile one process with one GPU");
    if (!devices_.empty() && *devices_.begin() < static_cast<double>(device_names_.size())) {
      trace_.device_name = device_names_[static_cast<std::size_t>(*devices_.begin())];
    }
    trace_.ranks =
        static_cast<Count>(trace_number(trace_member(trace_member(rest, "distributedInfo"), "world_size")).value_or(1));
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
    return std::move(trace_);
  }

 private:
  void add_host(HostEvent event, const Json& args) {
    if (const auto sequence = trace_number(trace_member(args, "Sequence number")))
      event.sequence = static_cast<Count>(*sequence);
    event.backward = event.sequence && trace_number(trace_member(args, "Fwd thread id")) > 0;
    event.inputs = trace_shapes(trace_member(args, args.contains("Input dims") ? "Input dims" : "Input Dims"));
    event.arguments = trace_shapes(trace_member(args, "Concrete Inputs"));
    const Json& types = trace_member(args, "Input type");
    const std::string_view type = types.is_array() && !types.empty() ? trace_text(types[0]) : "";
    event.element_bytes = bytes_of_type(type);
    if (event.name == "aten::convolution" || event.name == "aten::addmm") {
      if (event.element_bytes == 2) trace_.precision = mentions(type, "Half") ? "mixed-fp16" : "bf16";
      if (event.element_bytes == 8) trace_.precision = "fp64";
    }
    if (trace_member(args, "Collective name") == "allreduce") {
      event.reduced_bytes = trace_number(trace_member(args, "In msg nelems")).value_or(0) *
                            bytes_of_type(trace_text(trace_member(args, "dtype")));
    } else if (event.name.ends_with(":all_reduce") && !event.inputs.empty() && event.inputs[0].size() == 1) {
      event.reduced_bytes = static_cast<double>(event.inputs[0][0]) * event.element_bytes;
    }
    trace_.host.push_back(std::move(event));
  }

  KinetoTrace trace_;
  std::vector<std::string> device_names_;
  std::set<double> devices_;
  std::map<double, double> launches_;
  std::vector<std::pair<double, DeviceEvent>> kernels_;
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
