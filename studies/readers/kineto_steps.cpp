#include "studies/readers/kineto_steps.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

/// An outermost operator, with what it launched.
struct OuterOp {
  const HostEvent* event;
  double busy = 0;
  double done = 0;  ///< On the host and on the device, collectives apart.
  double collectives_done = 0;
  double reduced_bytes = 0;
};

bool loads_input(const HostEvent& event) { return event.name.starts_with("enumerate(DataLoader)"); }
bool updates_weights(const HostEvent& event) { return event.name.starts_with("Optimizer.step"); }
bool accumulates_gradient(const HostEvent& event) { return event.name == "torch::autograd::AccumulateGrad"; }

/// Not a user's annotation, nor the engine's wrapper round a node, which also sums gradients and runs DDP's hooks.
bool is_traced_operator(const HostEvent& event) {
  if (event.name.starts_with("autograd::engine")) return false;
  return mentions(event.name, "::") || event.sequence || event.reduced_bytes > 0 || loads_input(event) ||
         updates_weights(event);
}

/// The main thread waits while autograd's runs, so one order in time serves both.
std::vector<OuterOp> outer_operators(const KinetoTrace& trace) {
  std::vector<OuterOp> ops;
  for (const HostEvent& event : trace.host) {
    if (!is_traced_operator(event)) continue;
    if (ops.empty() || event.start >= ops.back().event->end) {
      ops.push_back({.event = &event, .busy = trace.device.empty() ? event.end - event.start : 0, .done = event.end});
    }
    ops.back().reduced_bytes = std::max(ops.back().reduced_bytes, event.reduced_bytes);  // Nested records repeat it.
  }
  auto op = ops.begin();
  for (const DeviceEvent& kernel : trace.device) {
    while (op != ops.end() && op + 1 != ops.end() && (op + 1)->event->start <= kernel.launched) ++op;
    if (op == ops.end() || kernel.launched < op->event->start) continue;
    double& done = kernel.collective ? op->collectives_done : op->done;
    done = std::max(done, kernel.end);
    if (!kernel.collective && kernel.launched <= op->event->end) op->busy += kernel.end - kernel.start;
  }
  return ops;
}

using StepSpan = std::pair<double, double>;

std::vector<StepSpan> step_spans(const KinetoTrace& trace, std::span<const OuterOp> ops, const LogPlace& file) {
  std::vector<StepSpan> spans;
  for (const HostEvent& event : trace.host) {
    if (event.name.starts_with("ProfilerStep#")) spans.emplace_back(event.start, event.end);
  }
  if (!spans.empty() || ops.empty()) return spans;
  double start = ops.front().event->start;
  for (const OuterOp& op : ops) {
    if (updates_weights(*op.event)) spans.emplace_back(std::exchange(start, op.event->end), op.event->end);
  }
  if (!spans.empty()) return spans;
  file.warn("has neither ProfilerStep nor Optimizer.step marks, so all of it is taken as one step");
  return {{start, ops.back().event->end}};
}

/// The layer, by its place in `step.layers`, of each operator that is a forward layer or a backward node.
std::map<const HostEvent*, std::size_t> find_layers(std::span<const OuterOp> ops,
                                                    bool (*always_a_layer)(const HostEvent&), TracedStep& step) {
  // An operator records the next free sequence number, so a node belongs to the last operator at or below its own.
  std::map<Count, const HostEvent*> by_sequence;
  std::map<const HostEvent*, std::vector<const HostEvent*>> nodes;  // In order of time, as the events are.
  for (const OuterOp& op : ops) {
    const HostEvent* event = op.event;
    if (!event->backward) {
      if (event->sequence) by_sequence[*event->sequence] = event;
      if (always_a_layer(*event)) nodes[event];
    } else if (const auto above = by_sequence.upper_bound(*event->sequence); above != by_sequence.begin()) {
      nodes[std::prev(above)->second].push_back(event);
    }
  }
  std::map<const HostEvent*, std::size_t> layer_of;
  for (const auto& [forward, backward] : nodes) {
    layer_of[forward] = step.layers.size();
    for (const HostEvent* node : backward) layer_of[node] = step.layers.size();
    step.layers.push_back({forward, backward.empty() ? nullptr : backward.front()});
  }
  return layer_of;
}

double input_bytes(const HostEvent& event) {
  if (event.inputs.empty()) return 0;
  double bytes = event.element_bytes;
  for (const Count extent : event.inputs.front()) bytes *= static_cast<double>(extent);
  return bytes;
}

/// Walks a clock over the operators' completions. The host runs ahead of the device, so the clock carries over steps.
TracedStep split_step(std::span<const OuterOp> ops, StepSpan span, double& clock,
                      bool (*always_a_layer)(const HostEvent&)) {
  TracedStep step{.length = span.second - span.first};
  const std::map<const HostEvent*, std::size_t> layer_of = find_layers(ops, always_a_layer, step);
  const auto in_passes = [&](const OuterOp& op) {
    return layer_of.contains(op.event) || accumulates_gradient(*op.event) || op.reduced_bytes > 0;
  };
  const std::size_t passes_end = std::find_if(ops.rbegin(), ops.rend(), in_passes).base() - ops.begin();
  const auto advance = [&](double to) { return std::max(to - std::exchange(clock, std::max(clock, to)), 0.0); };

  advance(span.first);
  double unowned = 0;  // Small operators count with the next forward layer, or with the last backward one.
  double collectives_done = 0;
  TracedLayer* in_backward = nullptr;
  for (const OuterOp& op : ops.first(passes_end)) {
    collectives_done = std::max(collectives_done, op.collectives_done);
    const double elapsed = advance(op.done);
    if (loads_input(*op.event)) continue;
    unowned += elapsed;
    if (const auto found = layer_of.find(op.event); found != layer_of.end()) {
      TracedLayer& layer = step.layers[found->second];
      in_backward = op.event->backward ? &layer : nullptr;
      TracedPass& pass = op.event->backward ? layer.backward : layer.forward;
      pass.busy += op.busy;
      pass.elapsed += std::exchange(unowned, 0);
    } else if (in_backward != nullptr) {
      in_backward->backward.elapsed += std::exchange(unowned, 0);
      in_backward->bucket_bytes += op.reduced_bytes;
      if (accumulates_gradient(*op.event)) in_backward->gradient_bytes += input_bytes(*op.event);
    }
  }
  advance(collectives_done);
  for (const OuterOp& op : ops.subspan(passes_end)) {
    const double elapsed = advance(op.done);
    if (loads_input(*op.event)) continue;
    step.update.busy += op.busy;
    step.update.elapsed += elapsed;
  }
  step.update.elapsed += unowned + advance(span.second);
  return step;
}

}  // namespace

std::vector<TracedStep> traced_steps(const KinetoTrace& trace, bool (*always_a_layer)(const HostEvent&),
                                     const LogPlace& file) {
  const std::vector<OuterOp> ops = outer_operators(trace);
  std::vector<TracedStep> steps;
  double clock = 0;
  auto last = ops.begin();
  for (const StepSpan& span : step_spans(trace, ops, file)) {
    const auto first = std::find_if(last, ops.end(), [&](const OuterOp& op) { return op.event->start >= span.first; });
    last = std::find_if(first, ops.end(), [&](const OuterOp& op) { return op.event->start >= span.second; });
    TracedStep step = split_step({first, last}, span, clock, always_a_layer);
    if (!step.layers.empty()) steps.push_back(std::move(step));
  }
  return steps;
}

}  // namespace epochcast::studies
