#include "studies/readers/kineto_steps.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "studies/readers/kineto_waits.hpp"
#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

/// An outermost operator, with what it launched.
struct OuterOp {
  const HostEvent* event;
  double busy = 0;
  double done = 0;                              ///< On the host and on the device, collectives apart.
  std::vector<const HostEvent*> accumulations;  ///< Itself if it is an AccumulateGrad, or those within it.
};

bool loads_input(const HostEvent& event) { return event.name.starts_with("enumerate(DataLoader)"); }
bool updates_weights(const HostEvent& event) { return event.name.starts_with("Optimizer.step"); }
bool accumulates_gradient(const HostEvent& event) { return event.name == "torch::autograd::AccumulateGrad"; }

/// Not a user's annotation, nor the engine's wrapper round a node, which also sums gradients and runs DDP's hooks.
bool is_traced_operator(const HostEvent& event) {
  if (event.name.starts_with("autograd::engine") || event.of_backend) return false;
  return mentions(event.name, "::") || event.sequence || loads_input(event) || updates_weights(event);
}

/// The main thread waits while autograd's runs, so one order in time serves both.
std::vector<OuterOp> outer_operators(const KinetoTrace& trace, const TracedWaits& waits) {
  std::vector<OuterOp> ops;
  for (const HostEvent& event : trace.host) {
    if (!is_traced_operator(event)) continue;
    if (ops.empty() || event.start >= ops.back().event->end) {
      const double on_host = std::max(event.end - event.start - waits.within({event.start, event.end}), 0.0);
      ops.push_back({.event = &event, .busy = trace.device.empty() ? on_host : 0, .done = event.end});
    }
    if (accumulates_gradient(event)) ops.back().accumulations.push_back(&event);
  }
  auto op = ops.begin();
  for (const DeviceEvent& kernel : trace.device) {
    while (op != ops.end() && op + 1 != ops.end() && (op + 1)->event->start <= kernel.launched) ++op;
    if (op == ops.end() || kernel.launched < op->event->start) continue;
    op->done = std::max(op->done, kernel.end);
    if (kernel.launched <= op->event->end) op->busy += kernel.end - kernel.start;
  }
  return ops;
}

std::vector<TimeSpan> step_spans(const KinetoTrace& trace, std::span<const OuterOp> ops, const LogPlace& file) {
  std::vector<TimeSpan> spans;
  for (const HostEvent& event : trace.host) {
    if (event.name.starts_with("ProfilerStep#")) spans.push_back({event.start, event.end});
  }
  if (!spans.empty() || ops.empty()) return spans;
  double start = ops.front().event->start;
  for (const OuterOp& op : ops) {
    if (updates_weights(*op.event)) spans.push_back({std::exchange(start, op.event->end), op.event->end});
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

/// A reentrant checkpoint runs its layers again on copies of its inputs, which get gradients as parameters do.
std::vector<const HostEvent*> parameter_gradients(const OuterOp& op, const HostEvent& forward) {
  if (op.accumulations.empty() || accumulates_gradient(*op.event)) return op.accumulations;
  constexpr std::ptrdiff_t kMostInputs = 64;
  std::multiset<TraceShape> copies(forward.inputs.begin(),
                                   forward.inputs.begin() + std::min(std::ssize(forward.inputs), kMostInputs));
  std::vector<const HostEvent*> gradients;
  for (const HostEvent* each : op.accumulations) {
    const auto copy = each->inputs.empty() ? copies.end() : copies.find(each->inputs.front());
    if (copy == copies.end()) {
      gradients.push_back(each);
    } else {
      copies.erase(copy);
    }
  }
  return gradients;
}

/// Shares one step's operators, collectives and time out among its layers.
class StepSplitter {
 public:
  /// The host runs ahead of the device, so `clock`, the time up to which all is shared out, carries over steps.
  StepSplitter(std::span<const OuterOp> ops, std::span<const TracedCollective> collectives, const TracedWaits& waits,
               double& clock)
      : ops_(ops), collectives_(collectives), waits_(waits), clock_(clock) {}

  TracedStep split(TimeSpan span, bool (*always_a_layer)(const HostEvent&)) && {
    step_.length = span.end - span.start;
    layer_of_ = find_layers(ops_, always_a_layer, step_);
    find_passes();
    find_gradients();
    place_collectives();
    share_time(span);
    put_last_pass_first();
    return std::move(step_);
  }

 private:
  /// An operator of a layer.
  struct LayerOp {
    const HostEvent* event;
    std::size_t layer;
    double done;  ///< When it and all before it have ended on the device.
  };

  TracedPass& pass_of(const HostEvent& event, std::size_t layer) {
    return event.backward ? step_.layers[layer].backward : step_.layers[layer].forward;
  }

  /// Autograd runs a graph from its highest sequence number down, so a higher one than that starts another pass.
  void find_passes() {
    std::optional<Count> root;
    std::optional<std::size_t> in_backward;
    auto next = collectives_.begin();
    const auto add_collectives = [&](double until) {
      for (; next != collectives_.end() && next->called < until; ++next) {
        if (in_backward) passes_.back().collectives.push_back({&*next, *in_backward});
        if (!in_backward && next->elements) forward_sizes_.emplace(next->kind, *next->elements);
      }
    };
    for (const OuterOp& op : ops_) {
      add_collectives(op.event->start);
      if (const auto found = layer_of_.find(op.event); found != layer_of_.end()) {
        const double done = layer_ops_.empty() ? op.done : std::max(op.done, layer_ops_.back().done);
        layer_ops_.push_back({op.event, found->second, done});
        in_backward = op.event->backward ? std::optional(found->second) : std::nullopt;
        if (in_backward && op.event->sequence > root) {
          root = op.event->sequence;
          passes_.emplace_back();
        }
        if (in_backward) step_.layers[*in_backward].pass = passes_.size() - 1;
      }
      if (in_backward) add_gradients(op, *in_backward);
      if (!updates_weights(*op.event) || passes_.empty()) continue;
      // A sharded optimiser may reduce the gradients itself.
      add_collectives(op.event->end);
      passes_.back().updates = true;
      in_backward.reset();
    }
    add_collectives(std::numeric_limits<double>::max());
  }

  void add_gradients(const OuterOp& op, std::size_t layer) {
    for (const HostEvent* event : parameter_gradients(op, *step_.layers[layer].forward_event)) {
      if (event->elements == 0) continue;
      passes_.back().gradients.push_back({layer, event->elements, event->type});
      step_.layers[layer].learns = true;
    }
  }

  void find_gradients() {
    step_.gradients = step_gradients(passes_, step_.layers.size(), forward_sizes_);
    for (std::size_t layer = 0; layer < step_.layers.size(); ++layer)
      step_.layers[layer].gradient_bytes = step_.gradients.bytes[layer];
    for (const auto& [reduction, layer] : step_.gradients.reductions)
      step_.layers[layer].bucket_bytes += reduction->bytes();
  }

  /// One that blocks goes with the layer that calls it or comes next. One that overlaps, with the layer beside it.
  void place_collectives() {
    std::set<const TracedCollective*> reductions;
    for (const CollectiveAfterLayer& each : step_.gradients.reductions) reductions.insert(each.collective);
    for (const TracedCollective& each : collectives_) {
      if (reductions.contains(&each) || (each.group && each.group->ranks == 1)) continue;
      auto op = std::ranges::upper_bound(layer_ops_, each.called, {}, [](const LayerOp& it) { return it.event->end; });
      if (op != layer_ops_.end() && op->event->start <= each.called) step_.layers[op->layer].communicates = true;
      const double overlap = waits_.overlap(each);
      if (overlap > 0) op = std::ranges::upper_bound(layer_ops_, each.start, {}, &LayerOp::done);
      TracedPass& pass = op == layer_ops_.end() ? step_.update : pass_of(*op->event, op->layer);
      pass.collectives.push_back({&each, overlap});
    }
  }

  /// Moves the clock on, and returns how much of that time was no wait for a collective.
  double advance(double to) {
    const double from = std::exchange(clock_, std::max(clock_, to));
    return std::max(clock_ - from - waits_.within({from, clock_}), 0.0);
  }

  void share_time(TimeSpan span) {
    double last_call = -1;
    double reduced = 0;
    for (const auto& [reduction, layer] : step_.gradients.reductions) {
      last_call = std::max(last_call, reduction->called);
      if (reduction->carrier == TracedCollective::Carrier::kDevice) reduced = std::max(reduced, reduction->end);
    }
    const auto in_passes = [&](const OuterOp& op) {
      return layer_of_.contains(op.event) || accumulates_gradient(*op.event) ||
             (op.event->start <= last_call && !updates_weights(*op.event));
    };
    const std::size_t passes_end = std::find_if(ops_.rbegin(), ops_.rend(), in_passes).base() - ops_.begin();

    advance(span.start);
    step_.update.elapsed = share_passes(ops_.first(passes_end));
    advance(reduced);
    for (const OuterOp& op : ops_.subspan(passes_end)) {
      const double elapsed = advance(op.done);
      if (loads_input(*op.event)) continue;
      step_.update.busy += op.busy;
      step_.update.elapsed += elapsed;
    }
    step_.update.elapsed += advance(span.end);
  }

  /// Small operators count with the next forward layer, or with the last backward one. Returns what is left over.
  double share_passes(std::span<const OuterOp> ops) {
    double unowned = 0;
    TracedPass* in_backward = nullptr;
    for (const OuterOp& op : ops) {
      const double elapsed = advance(op.done);
      if (loads_input(*op.event)) continue;
      unowned += elapsed;
      if (const auto found = layer_of_.find(op.event); found != layer_of_.end()) {
        TracedPass& pass = pass_of(*op.event, found->second);
        in_backward = op.event->backward ? &pass : nullptr;
        pass.busy += op.busy;
        pass.elapsed += std::exchange(unowned, 0);
      } else if (in_backward != nullptr) {
        in_backward->elapsed += std::exchange(unowned, 0);
      }
    }
    return unowned;
  }

  /// A layer without a backward node goes with the next one that has one.
  void put_last_pass_first() {
    std::size_t pass = passes_.empty() ? 0 : passes_.size() - 1;
    for (std::size_t left = step_.layers.size(); left > 0; --left) {
      TracedLayer& layer = step_.layers[left - 1];
      if (layer.backward_event != nullptr) pass = layer.pass;
      layer.pass = pass;
    }
    std::ranges::stable_sort(step_.layers, std::greater(), &TracedLayer::pass);
  }

  std::span<const OuterOp> ops_;
  std::span<const TracedCollective> collectives_;
  const TracedWaits& waits_;
  double& clock_;
  TracedStep step_;
  std::map<const HostEvent*, std::size_t> layer_of_;
  std::vector<LayerOp> layer_ops_;  ///< In order of time.
  std::vector<TracedBackward> passes_;
  ForwardSizes forward_sizes_;
};

/// Takes from the front of `rest` the items that start within the span, and drops those before it.
template <class Item, class Start>
std::span<const Item> take_within(std::span<const Item>& rest, TimeSpan span, Start start) {
  const auto first = std::ranges::lower_bound(rest, span.start, {}, start);
  const auto last = std::ranges::lower_bound(first, rest.end(), span.end, {}, start);
  rest = {last, rest.end()};
  return {first, last};
}

}  // namespace

std::vector<TracedStep> traced_steps(const KinetoTrace& trace, std::span<const TracedCollective> collectives,
                                     bool (*always_a_layer)(const HostEvent&), const LogPlace& file) {
  const TracedWaits waits(trace, collectives);
  const std::vector<OuterOp> all_ops = outer_operators(trace, waits);
  std::span<const OuterOp> ops = all_ops;
  std::vector<TracedStep> steps;
  double clock = 0;
  for (const TimeSpan& span : step_spans(trace, all_ops, file)) {
    TracedStep step = StepSplitter(take_within(ops, span, [](const OuterOp& op) { return op.event->start; }),
                                   take_within(collectives, span, &TracedCollective::called), waits, clock)
                          .split(span, always_a_layer);
    if (!step.layers.empty()) steps.push_back(std::move(step));
  }
  return steps;
}

}  // namespace epochcast::studies
