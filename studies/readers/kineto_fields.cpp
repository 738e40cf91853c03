#include "studies/readers/kineto_fields.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/input/text.hpp"
#include "platforms/placement.hpp"
#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

using RecordLevel = CollectiveRecord::Level;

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

const Json& trace_item(const Json& list, std::size_t place) {
  static const Json missing;
  return list.is_array() && place < list.size() ? list[place] : missing;
}

std::optional<double> element_number(std::optional<double> number) {
  return number && *number <= kLargestCount ? std::optional(std::floor(*number)) : std::nullopt;
}

/// Of a shape, or in sum of a list of shapes.
std::optional<double> elements_of_dims(const Json& dims) {
  if (!dims.is_array()) return std::nullopt;
  const bool is_list = !dims.empty() && dims[0].is_array();
  std::optional<double> elements = is_list ? 0 : 1;
  for (const Json& item : dims) {
    const std::optional<double> part = is_list ? elements_of_dims(item) : trace_number(item);
    if (!part || !elements) return std::nullopt;
    elements = element_number(is_list ? *elements + *part : *elements * *part);
  }
  return elements;
}

/// From C++'s name, such as "c10::Half" or "long int", or from ATen's, such as "Half" or "Long".
std::optional<ElementType> type_named(std::string_view name) {
  // The first that the name mentions.
  static constexpr std::array<std::pair<std::string_view, ElementType>, 20> kTypes{{
      {"complex<double", {.bytes = 16}},
      {"complexdouble", {.bytes = 16}},
      {"complex", {.bytes = 8}},
      {"bfloat16", {.bytes = 2, .precision = "bf16"}},
      {"half", {.bytes = 2, .precision = "fp16"}},
      {"float8", {.bytes = 1, .precision = "fp8"}},
      {"float4", {.bytes = 1, .precision = "fp8"}},
      {"float16", {.bytes = 2, .precision = "fp16"}},
      {"float64", {.bytes = 8}},
      {"double", {.bytes = 8}},
      {"float", {.bytes = 4}},
      {"byte", {.bytes = 1, .precision = "fp8"}},
      {"char", {.bytes = 1, .precision = "fp8"}},
      {"int8", {.bytes = 1, .precision = "fp8"}},
      {"bool", {.bytes = 1, .counts = true}},
      {"short", {.bytes = 2, .counts = true}},
      {"int16", {.bytes = 2, .counts = true}},
      {"long", {.bytes = 8, .counts = true}},
      {"int64", {.bytes = 8, .counts = true}},
      {"int", {.bytes = 4, .counts = true}},
  }};
  const std::string lower = lower_case(name);
  const auto* const found = std::ranges::find_if(kTypes, [&](const auto& type) { return mentions(lower, type.first); });
  return found == kTypes.end() ? std::nullopt : std::optional(found->second);
}

/// Each level and version has its own spelling: "_allgather_base", "all_gather_into_tensor", "AllGather_RING_LL".
std::optional<TraceNode::Kind> kind_named(std::string_view name) {
  using enum TraceNode::Kind;
  // The first that the name mentions.
  static constexpr std::array<std::pair<std::string_view, TraceNode::Kind>, 11> kKinds{{
      {"barrier", kBarrier},
      {"reducescatter", kReduceScatter},
      {"allreduce", kAllreduce},
      {"allgather", kAllgather},
      {"alltoall", kAlltoall},
      {"broadcast", kBcast},
      {"reduce", kReduce},
      {"gather", kGather},
      {"scatter", kScatter},
      {"send", kSend},
      {"recv", kReceive},
  }};
  std::string letters = lower_case(name);
  std::erase(letters, '_');
  const auto* const found =
      std::ranges::find_if(kKinds, [&](const auto& kind) { return mentions(letters, kind.first); });
  return found == kKinds.end() ? std::nullopt : std::optional(found->second);
}

Count rank_count(const Json& value) {
  const double number = trace_number(value).value_or(0);
  return number <= kMostRanks ? static_cast<Count>(number) : 0;
}

/// A version without "Global rank stride" may still list the ranks, as in "[0, 8, 16]".
Count group_stride(const Json& args) {
  if (const Count stride = rank_count(trace_member(args, "Global rank stride")); stride > 0) return stride;
  const std::string_view ranks = trace_text(trace_member(args, "Process Group Ranks"));
  const std::size_t comma = ranks.find(',');
  if (!ranks.starts_with('[') || comma == std::string_view::npos) return 0;
  const std::optional<double> first = parse_number(ranks.substr(1, comma - 1));
  const std::optional<double> second =
      parse_number(ranks.substr(comma + 1, ranks.find_first_of(",]", comma + 1) - comma - 1));
  return first && second ? rank_count(*second - *first) : 0;
}

std::optional<CollectiveRecord> record_of_parameters(const Json& args) {
  const std::optional<TraceNode::Kind> kind = kind_named(trace_text(trace_member(args, "Collective name")));
  if (!kind) return std::nullopt;
  return CollectiveRecord{.kind = *kind,
                          .level = RecordLevel::kParameters,
                          .in = element_number(trace_number(trace_member(args, "In msg nelems"))),
                          .out = element_number(trace_number(trace_member(args, "Out msg nelems"))),
                          .type = type_named(trace_text(trace_member(args, "dtype"))),
                          .group_ranks = rank_count(trace_member(args, "Group size")),
                          .group_stride = group_stride(args)};
}

std::optional<RecordLevel> level_of_prefix(std::string_view prefix) {
  if (prefix.starts_with("c10d") || prefix.starts_with("_c10d")) return RecordLevel::kOperator;
  if (prefix == "nccl" || prefix == "rccl" || prefix == "xccl") return RecordLevel::kLaunch;
  if (prefix == "gloo" || prefix == "mpi" || prefix == "ucc") return RecordLevel::kHostBackend;
  return std::nullopt;
}

/// Whether the operator of c10d takes the buffer for its result first, and then the one that it sends.
bool has_two_buffers(TraceNode::Kind kind) {
  using enum TraceNode::Kind;
  return kind == kAllgather || kind == kReduceScatter || kind == kAlltoall || kind == kGather || kind == kScatter;
}

}  // namespace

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

std::vector<TraceShape> trace_shapes(const Json& list) {
  std::vector<TraceShape> shapes;
  if (list.is_array()) std::transform(list.begin(), list.end(), std::back_inserter(shapes), trace_shape);
  return shapes;
}

const Json& input_dims(const Json& args) {
  return trace_member(args, args.contains("Input dims") ? "Input dims" : "Input Dims");
}

std::optional<double> input_elements(const Json& args, std::size_t place) {
  const Json& dims = trace_item(input_dims(args), place);
  // No extents stand for one number, for what is no tensor, and for a list whose shapes were not recorded.
  if (dims.empty() && !input_type(args, place)) return std::nullopt;
  return elements_of_dims(dims);
}

std::optional<ElementType> input_type(const Json& args, std::size_t place) {
  return type_named(trace_text(trace_item(trace_member(args, "Input type"), place)));
}

std::optional<CollectiveRecord> record_of_event(std::string_view name, const Json& args) {
  if (args.contains("Collective name")) return record_of_parameters(args);
  const std::size_t colon = name.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string_view prefix = name.substr(0, colon);
  const std::optional<RecordLevel> level = level_of_prefix(prefix);
  const std::optional<TraceNode::Kind> kind = level ? kind_named(name.substr(colon)) : std::nullopt;
  if (!level || !kind) return std::nullopt;
  const std::size_t sent = prefix == "c10d" && has_two_buffers(*kind) ? 1 : 0;
  return CollectiveRecord{.kind = *kind,
                          .level = *level,
                          .in = input_elements(args, sent),
                          .out = sent > 0 ? input_elements(args, 0) : std::nullopt,
                          .type = input_type(args, sent)};
}

std::optional<CollectiveRecord> record_of_kernel(std::string_view name, const Json& args) {
  if (std::optional<CollectiveRecord> record = record_of_parameters(args)) return record;
  const std::string_view function = name.substr(0, name.find_first_of("(<"));
  if (!mentions(function, "nccl") && !mentions(function, "rccl") && !mentions(function, "msccl")) return std::nullopt;
  // RCCL has one kernel for all collectives.
  return CollectiveRecord{.kind = kind_named(function).value_or(TraceNode::Kind::kAllreduce),
                          .level = RecordLevel::kKernelName};
}

}  // namespace epochcast::studies
