#include "core/engine/plan.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/errors.hpp"

namespace epochcast::core {

Seconds Plan::Activity::waiting() const {
  Seconds sum;
  for (const Wait& wait : waits) sum += wait.time.plain();
  return sum;
}

ResourceId Plan::resource(Cause cause, Rate capacity) {
  if (!(capacity.value() > 0) || std::isinf(capacity.value())) {
    throw EngineError(fmt::format("a resource has the capacity {}", capacity.value()));
  }
  resources_.push_back({cause, std::move(capacity)});
  return resources_.size() - 1;
}

ActivityId Plan::delay(Label label, std::vector<Wait> waits, After after) {
  return add({.label = std::move(label), .after = std::move(after), .waits = std::move(waits)});
}

ActivityId Plan::transfer(Label label, const Volume& bytes, Route route, std::vector<Wait> waits, After after) {
  const Kind kind = route.empty() || bytes.value() == 0 ? Kind::kDelay : Kind::kTransfer;
  return add({kind, std::move(label), std::move(after), std::move(waits), bytes.amount(), std::move(route)});
}

ActivityId Plan::scale_capacity(Route resources, Traced factor, After after) {
  if (factor.value() == 0) throw EngineError("a resource would be left no capacity");
  return add({Kind::kScaleCapacity, {}, std::move(after), {}, std::move(factor), std::move(resources)});
}

ActivityId Plan::call(Label label, PlanRef plan, double repeats, After after) {
  return add({Kind::kCall, std::move(label), std::move(after), {}, repeats, {}, std::move(plan)});
}

ActivityId Plan::replay(Label label, PlanRef plan, std::uint64_t repeats, After after) {
  return add(
      {Kind::kReplay, std::move(label), std::move(after), {}, static_cast<double>(repeats), {}, std::move(plan)});
}

ActivityId Plan::add(Activity activity) {
  // SimGrid would take a NaN or a negative amount for no time at all.
  for (const double amount : {activity.waiting().value(), activity.amount.value()}) {
    if (!std::isfinite(amount) || amount < 0) {
      throw EngineError(fmt::format("the activity \"{}\" has the amount {}", activity.label.name, amount));
    }
  }
  for (const ActivityId earlier : activity.after) {
    if (earlier >= activities_.size()) throw EngineError(activity.label.name + " waits for a later activity");
  }
  activities_.push_back(std::move(activity));
  return activities_.size() - 1;
}

}  // namespace epochcast::core
