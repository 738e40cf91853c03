#include "core/engine/plan.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/errors.hpp"

namespace epochcast::core {

ResourceId Plan::resource(std::string name, Rate capacity) {
  if (!(capacity.value() > 0)) throw EngineError(fmt::format("the resource \"{}\" has no capacity", name));
  resources_.push_back({std::move(name), std::move(capacity)});
  return resources_.size() - 1;
}

ActivityId Plan::delay(Label label, Duration duration, After after) {
  return add({.label = std::move(label), .after = std::move(after), .delay = std::move(duration)});
}

ActivityId Plan::transfer(Label label, Volume bytes, Route route, Duration latency, After after) {
  std::erase_if(route,
                [&](Use use) { return use.weight == 0 || std::isinf(resources_.at(use.resource).capacity.value()); });
  return add({std::move(label), std::move(after), std::move(latency), std::move(bytes), std::move(route)});
}

ActivityId Plan::call(Label label, PlanRef plan, Traced repeats, After after) {
  return add(
      {.label = std::move(label), .after = std::move(after), .called = std::move(plan), .repeats = std::move(repeats)});
}

ActivityId Plan::replay(Label label, PlanRef plan, std::uint64_t repeats, After after) {
  const ActivityId id = call(std::move(label), std::move(plan), static_cast<double>(repeats), std::move(after));
  activities_[id].replayed = true;
  return id;
}

ActivityId Plan::add(Activity activity) {
  // SimGrid would take a NaN or a negative amount for no time at all.
  for (const double amount : {activity.delay.value(), activity.bytes.value(), activity.repeats.value()}) {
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
