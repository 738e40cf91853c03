#include "studies/readers/kineto_gradients.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

namespace epochcast::studies {
namespace {

using Reductions = std::vector<CollectiveAfterLayer>;

/// A collective of so few numbers is a loss, a norm or a flag, unless a parameter has just that size.
constexpr double kMostElementsOfMetric = 16;

/// The gradients since the last reduction or update. A trace knows a parameter only by its size.
class HeldGradients {
 public:
  /// Each gradient of the pass replaces one of its size from an earlier pass.
  void add_pass(std::span<const AccumulatedGradient> gradients) {
    for (const AccumulatedGradient& gradient : gradients) {
      const auto earlier = by_size_.find(gradient.elements);
      if (earlier == by_size_.end()) {
        elements_ += gradient.elements;
      } else {
        by_size_.erase(earlier);
      }
    }
    for (const AccumulatedGradient& gradient : gradients) by_size_.emplace(gradient.elements, gradient);
  }

  [[nodiscard]] double elements() const { return elements_; }
  [[nodiscard]] const std::multimap<double, AccumulatedGradient>& by_size() const { return by_size_; }

 private:
  std::multimap<double, AccumulatedGradient> by_size_;
  double elements_ = 0;
};

double total_elements(const Reductions& reductions) {
  double sum = 0;
  for (const CollectiveAfterLayer& each : reductions) sum += each.collective->elements.value_or(0);
  return sum;
}

/// Those of one kind and group that look like the gradients' own: all that a gradient's hook calls, and others until
/// the gradients are covered. A backward pass repeats the forward pass's collectives of activations, at their sizes.
Reductions likely_reductions(const Reductions& alike, const HeldGradients& held, const ForwardSizes& forward_sizes) {
  using enum TracedCollective::Caller;
  Reductions chosen;
  std::ranges::copy_if(alike, std::back_inserter(chosen),
                       [](const CollectiveAfterLayer& each) { return each.collective->caller == kGradientHook; });
  double covered = total_elements(chosen);
  const bool hooked = !chosen.empty();
  for (const CollectiveAfterLayer& each : alike) {
    // Without a hook to go by, a sum that overshoots the shapes shows that they miss some gradients.
    const bool complete = covered >= held.elements() && (hooked || covered <= held.elements() * (1 + kPaddingShare));
    if (each.collective->caller != kOther || (held.elements() > 0 && complete)) continue;
    if (const std::optional<double> size = each.collective->elements) {
      const bool other_use = *size <= kMostElementsOfMetric || forward_sizes.contains({each.collective->kind, *size});
      if (other_use && !held.by_size().contains(*size)) continue;
      covered += *size;
    } else if (covered > 0) {
      continue;
    }
    chosen.push_back(each);
  }
  return chosen;
}

/// The gradients are summed by one kind of collective in one group: that which adds up to them, or else moves most.
Reductions find_reductions(const TracedBackward& pass, const HeldGradients& held, const ForwardSizes& forward_sizes) {
  using enum TraceNode::Kind;
  std::map<std::pair<TraceNode::Kind, StatedGroup>, Reductions> by_kind;
  for (const CollectiveAfterLayer& each : pass.collectives) {
    const TracedCollective& collective = *each.collective;
    if ((collective.kind == kAllreduce || collective.kind == kReduceScatter) && !collective.type.counts)
      by_kind[{collective.kind, collective.group.value_or(StatedGroup())}].push_back(each);
  }
  const auto merit = [&](const Reductions& reductions) {
    const double elements = total_elements(reductions);
    return std::tuple(elements > 0 && elements == held.elements(), elements, !reductions.empty());
  };
  Reductions best;
  auto best_merit = merit(best);
  for (const auto& [kind, alike] : by_kind) {
    Reductions likely = likely_reductions(alike, held, forward_sizes);
    // A compiled backward pass has the gradients' reductions within its node.
    if (!std::get<0>(merit(likely)) && std::get<0>(merit(alike))) likely = alike;
    if (merit(likely) <= best_merit) continue;
    best_merit = merit(likely);
    best = std::move(likely);
  }
  return best;
}

using BytesByPrecision = std::map<std::string_view, double>;

void book_gradients(const HeldGradients& held, const Reductions& reductions, StepGradients& step,
                    BytesByPrecision& by_precision) {
  double recorded = 0;
  double by_shapes = 0;
  for (const CollectiveAfterLayer& each : reductions) recorded += each.collective->bytes();
  for (const auto& [size, gradient] : held.by_size()) by_shapes += size * gradient.type.bytes;
  for (const auto& [collective, layer] : reductions) {
    by_precision[collective->type.precision] += collective->bytes();
    if (by_shapes == 0) step.bytes[layer] += collective->bytes();
  }
  // The running sum is rounded, so that the layers' whole bytes add up to the recorded size.
  const double scale = recorded > 0 && by_shapes > 0 ? recorded / by_shapes : 1;
  double sum = 0;
  for (const auto& [size, gradient] : held.by_size()) {
    const double before = std::exchange(sum, sum + size * gradient.type.bytes);
    step.bytes[gradient.layer] += std::round(sum * scale) - std::round(before * scale);
    if (recorded == 0) by_precision[gradient.type.precision] += sum - before;
  }
  step.recorded += recorded;
  if (recorded > 0 && total_elements(reductions) < held.elements()) step.fewer_numbers = true;
  step.reductions.insert(step.reductions.end(), reductions.begin(), reductions.end());
}

}  // namespace

StepGradients step_gradients(std::span<const TracedBackward> passes, std::size_t layers,
                             const ForwardSizes& forward_sizes) {
  StepGradients step{.bytes = std::vector<double>(layers)};
  BytesByPrecision by_precision;
  HeldGradients held;
  for (const TracedBackward& pass : passes) {
    for (const AccumulatedGradient& gradient : pass.gradients)
      step.accumulated += gradient.elements * gradient.type.bytes;
    step.passes += pass.gradients.empty() ? 0 : 1;
    held.add_pass(pass.gradients);
    const Reductions reductions = find_reductions(pass, held, forward_sizes);
    if (!reductions.empty() || pass.updates || &pass == &passes.back())
      book_gradients(std::exchange(held, {}), reductions, step, by_precision);
  }
  double most = 0;
  for (const auto& [precision, bytes] : by_precision) {
    if (bytes > most) std::tie(step.precision, most) = std::pair(precision, bytes);
  }
  return step;
}

}  // namespace epochcast::studies
