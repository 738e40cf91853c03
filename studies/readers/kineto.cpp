// A PyTorch profiler trace as a layers table: one row for each pass of each layer, the median over the steps.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "core/input/text.hpp"
#include "studies/readers/kineto_traffic.hpp"
#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

/// "aten::relu_" is "relu".
std::string_view aten_name(const HostEvent& event) {
  std::string_view name = event.name;
  if (name.starts_with("aten::")) name.remove_prefix(name.find("::") + 2);
  return name.ends_with('_') ? name.substr(0, name.size() - 1) : name;
}

/// Our op for an operator, or "timed" for one that is known only by its time.
std::string_view op_of_aten(std::string_view name) {
  static const std::map<std::string_view, std::string_view> ops{{"conv1d", "conv"},
                                                                {"conv2d", "conv"},
                                                                {"conv3d", "conv"},
                                                                {"linear", "dense"},
                                                                {"batch_norm", "batchnorm"},
                                                                {"max_pool2d", "maxpool"},
                                                                {"max_pool3d", "maxpool"},
                                                                {"relu", "relu"},
                                                                {"leaky_relu", "leaky-relu"},
                                                                {"sigmoid", "sigmoid"},
                                                                {"tanh", "tanh"},
                                                                {"gelu", "gelu"},
                                                                {"silu", "silu"},
                                                                {"add", "add"}};
  const auto found = ops.find(name);
  return found == ops.end() ? "timed" : found->second;
}

/// Such a layer counts even when it is frozen, and so has no backward node.
bool has_weights(const HostEvent& event) {
  const std::string_view op = op_of_aten(aten_name(event));
  return op == "conv" || op == "dense" || op == "batchnorm";
}

TraceShape shape_at(const std::vector<TraceShape>& shapes, std::size_t place) {
  return place < shapes.size() ? shapes[place] : TraceShape();
}

/// One value for each spatial axis, or one for all, under `prefix` and d, h, w. False if there is neither.
bool put_window(Json& row, std::string_view prefix, const TraceShape& values, std::size_t axes) {
  if (values.size() != axes && values.size() != 1) return false;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    row[fmt::format("{}_{}", prefix, std::string_view("dhw")[3 - axes + axis])] = values[axis % values.size()];
  }
  return true;
}

/// Before PyTorch 2.1 a trace has no strides. The output's gradient gives them, with padding of half the kernel or
/// none.
std::pair<TraceShape, TraceShape> infer_stride_and_padding(const TraceShape& in, const TraceShape& kernel,
                                                           const TraceShape& out) {
  std::pair<TraceShape, TraceShape> found;
  for (std::size_t axis = 2; axis < in.size() && out.size() == in.size(); ++axis) {
    const auto try_padding = [&](Count pad) {
      const Count room = in[axis] + 2 * pad - kernel[axis];
      const Count stride = room / std::max<Count>(out[axis], 1) + 1;
      if (room < 0 || room / stride + 1 != out[axis]) return false;
      found.first.push_back(stride);
      found.second.push_back(pad);
      return true;
    };
    if (!try_padding(kernel[axis] / 2) && !try_padding(0)) return {};
  }
  return found;
}

bool put_conv_shape(Json& row, const TracedLayer& layer) {
  const HostEvent& event = *layer.forward_event;
  const TraceShape& input = event.inputs.front();
  const TraceShape weight = shape_at(event.inputs, 1);
  if (weight.size() != input.size() || weight[1] == 0) return false;
  const std::size_t axes = input.size() - 2;
  row["out_channels"] = weight[0];
  row["groups"] = input[1] / weight[1];
  row["bias"] = !shape_at(event.inputs, 2).empty();
  put_window(row, "kernel", {weight.begin() + 2, weight.end()}, axes);
  std::pair window{shape_at(event.arguments, 3), shape_at(event.arguments, 4)};
  if (!window.second.empty()) {
    put_window(row, "dilation", shape_at(event.arguments, 5), axes);
  } else if (layer.backward_event != nullptr) {
    window = infer_stride_and_padding(input, weight, shape_at(layer.backward_event->inputs, 0));
  }
  return put_window(row, "stride", window.first, axes) && put_window(row, "pad", window.second, axes);
}

/// The layers table's columns for the shape. False if the trace does not give them all.
bool put_traced_shape(Json& row, std::string_view op, const TracedLayer& layer) {
  const HostEvent& event = *layer.forward_event;
  const TraceShape input = shape_at(event.inputs, 0);
  const TraceShape second = shape_at(event.inputs, 1);
  if (input.size() < 2 || input.size() > 5 || op == "timed" || (op == "add" && second != input)) return false;
  row["batch"] = input[0];
  if (op == "dense") {
    row["rows"] = std::accumulate(input.begin() + 1, input.end() - 1, 1.0, std::multiplies<double>());
    row["in_features"] = input.back();
    row["out_features"] = second.empty() ? 1 : second[0];
    row["bias"] = !shape_at(event.inputs, 2).empty();
    return second.size() == 2;
  }
  const std::size_t axes = input.size() - 2;
  row["in_channels"] = input[1];
  for (std::size_t axis = 0; axis < axes; ++axis)
    row[std::array{"depth", "height", "width"}.at(3 - axes + axis)] = input[2 + axis];
  if (op == "conv") return axes > 0 && put_conv_shape(row, layer);
  if (op != "maxpool") return true;
  const TraceShape kernel = shape_at(event.arguments, 1);
  const TraceShape stride = shape_at(event.arguments, 2);
  return put_window(row, "kernel", kernel, axes) && put_window(row, "stride", stride.empty() ? kernel : stride, axes) &&
         put_window(row, "pad", shape_at(event.arguments, 3), axes);
}

/// The steps with the commonest list of layers. Others hold an evaluation, or were cut by the profile's edge.
std::vector<TracedStep> usual_steps(std::vector<TracedStep> steps, const LogPlace& file) {
  const std::size_t all = steps.size();
  std::map<std::vector<std::string_view>, std::vector<TracedStep>> alike;
  for (TracedStep& step : steps) {
    std::vector<std::string_view> names;
    for (const TracedLayer& layer : step.layers) names.emplace_back(layer.forward_event->name);
    alike[names].push_back(std::move(step));
  }
  if (alike.empty()) file.fail("has no run in it: no step of the trace has a layer; profile the CPU's activity too");
  auto& usual = std::max_element(alike.begin(), alike.end(), [](const auto& a, const auto& b) {
                  return std::pair(a.second.size(), a.first.size()) < std::pair(b.second.size(), b.first.size());
                })->second;
  if (usual.size() < all)
    file.warn(fmt::format("{} of {} steps run other layers than the rest (skipped)", all - usual.size(), all));
  return std::move(usual);
}

template <class Figure>
double median_over_steps(const std::vector<TracedStep>& steps, Figure figure) {
  std::vector<double> values;
  std::transform(steps.begin(), steps.end(), std::back_inserter(values), figure);
  return std::round(boost::math::statistics::median(values) * 1000) / 1000;
}

void warn_of_trace_gaps(const KinetoTrace& trace, bool shapes, const LogPlace& file) {
  if (!shapes) file.warn("has no shapes, so it can be imported but not calibrated on; profile with record_shapes=True");
  if (shapes && !file.stated.has("device")) {
    file.warn(fmt::format("device: to calibrate, state which {} is with --set device=NAME",
                          trace.device_name.empty() ? "the CPU" : quoted(trace.device_name)));
  }
}

/// A compression hook may start late, and its calls may go unrecorded in some steps.
const TracedStep* last_with_most_reductions(const std::vector<const TracedStep*>& steps) {
  return *std::max_element(steps.rbegin(), steps.rend(), [](const TracedStep* a, const TracedStep* b) {
    return a->gradients.reductions.size() < b->gradients.reductions.size();
  });
}

/// Makes a row for each pass of each layer, and one for the update.
class ProfileRows {
 public:
  ProfileRows(const KinetoTrace& trace, const std::vector<TracedStep>& steps, const LogPlace& file)
      : trace_(trace),
        steps_(steps),
        with_traffic_(steps_with_usual_traffic(steps, file)),
        typical_(last_with_most_reductions(with_traffic_)),
        step_s_(median_over_steps(steps, [](const TracedStep& step) { return step.length; }) / 1e6) {}

  /// The one whose shapes and gradients the rows have.
  [[nodiscard]] const TracedStep& typical_step() const { return *typical_; }

  std::vector<Json> make(bool shapes) && {
    const std::vector<TracedLayer>& layers = typical_step().layers;
    const bool gradients_seen = std::ranges::any_of(layers, &TracedLayer::learns);
    std::optional<std::size_t> trained_pass;
    for (std::size_t i = 0; i < layers.size(); ++i) {
      const TracedLayer& layer = layers[i];
      const std::string_view type = aten_name(*layer.forward_event);
      const std::string name = fmt::format("{}-{}", type, i + 1);
      Json columns = {{"op", op_of_aten(type)}};
      // A layer that communicates works on a part of the tensors whose shapes it records.
      if (layer.communicates || (shapes && !put_traced_shape(columns, op_of_aten(type), layer)))
        columns = {{"op", "timed"}};
      add_row(
          name, columns, "forward", [i](const TracedStep& step) -> auto& { return step.layers[i].forward; });
      if (layer.backward_event == nullptr) continue;
      const bool product = columns["op"] == "conv" || columns["op"] == "dense";
      const bool first_trained = std::exchange(trained_pass, layer.pass) != layer.pass;  // Its input needs no gradient.
      // Weights that get no gradient here are frozen or shared, and the trace does not say which kernels ran.
      if (product && gradients_seen && !layer.learns) columns = {{"op", "timed"}};
      add_row(
          name, columns,
          product && first_trained ? "backward-filter" : "backward", [i](const TracedStep& step) -> auto& {
            return step.layers[i].backward;
          });
      if (layer.gradient_bytes > 0) rows_.back()["gradient_bytes"] = layer.gradient_bytes;
      if (layer.bucket_bytes > 0) rows_.back()["bucket_bytes"] = layer.bucket_bytes;
    }
    add_row(
        "optimizer", {{"op", "timed"}}, "update", [](const TracedStep& step) -> auto& { return step.update; });
    rows_.back().update(reduction_columns(typical_step().gradients));
    return std::move(rows_);
  }

 private:
  template <class PassOf>
  void add_row(const std::string& name, const Json& columns, std::string_view pass, PassOf pass_of) {
    Json& row = rows_.emplace_back(
        Json{{"id", fmt::format("{}:{}", name, pass)}, {"layer", name}, {"precision", trace_.precision}});
    row.update(columns);
    row["pass"] = pass;
    row["time_us"] = median_over_steps(steps_, [&](const TracedStep& step) { return pass_of(step).busy; });
    row["elapsed_us"] = median_over_steps(steps_, [&](const TracedStep& step) { return pass_of(step).elapsed; });
    if (row["time_us"] == 0) row["op"] = "timed";  // A view, or the backward pass of a sum.
    row["trace_step_s"] = step_s_;
    row["trace_ranks"] = trace_.ranks;
    if (typical_step().gradients.passes > 1) row["trace_passes"] = typical_step().gradients.passes;
    if (pass_of(typical_step()).collectives.empty()) return;
    std::vector<const TracedPass*> passes;
    passes.reserve(with_traffic_.size());
    for (const TracedStep* step : with_traffic_) passes.push_back(&pass_of(*step));
    row["collectives"] = collectives_of_pass(passes, pass == "backward-filter" ? "backward" : pass);
  }

  const KinetoTrace& trace_;
  const std::vector<TracedStep>& steps_;
  std::vector<const TracedStep*> with_traffic_;
  const TracedStep* typical_;
  double step_s_;
  std::vector<Json> rows_;
};

/// Where only some steps reduce gradients, the others are passes of the same update, and have no optimiser's step.
void keep_reducing_steps(std::vector<TracedStep>& steps, const LogPlace& file) {
  const auto only_accumulates = [](const TracedStep& step) { return step.gradients.reductions.empty(); };
  const std::size_t all = steps.size();
  if (std::ranges::all_of(steps, only_accumulates) || std::erase_if(steps, only_accumulates) == 0) return;
  file.warn(
      fmt::format("only {} of {} steps reduce their gradients, and are read; if the others accumulate, predict "
                  "with grad_accumulation",
                  steps.size(), all));
}

std::vector<Json> read_kineto(std::string_view text, const LogPlace& file) {
  const KinetoTrace trace = parse_kineto_trace(text, file);
  const std::vector<TracedCollective> collectives = traced_collectives(trace);
  std::vector<TracedStep> steps = usual_steps(traced_steps(trace, collectives, has_weights, file), file);
  keep_reducing_steps(steps, file);
  file.limit(steps.back().layers.size(), kMostLogRows / 2, "layers in a step");
  ProfileRows rows(trace, steps, file);
  const bool shapes = !rows.typical_step().layers.front().forward_event->inputs.empty();
  warn_of_trace_gaps(trace, shapes, file);
  check_traffic(trace, rows.typical_step(), file);
  return std::move(rows).make(shapes);
}

}  // namespace

LogFormat kineto_format() {
  return {"the PyTorch profiler", [](std::string_view text) { return mentions(text, "\"traceEvents\""); }, read_kineto};
}

}  // namespace epochcast::studies
