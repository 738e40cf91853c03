#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/engine/plan.hpp"

namespace epochcast::core {

/// What SimGrid made of a plan.
struct Timeline {
  struct Span {
    Seconds start, finish;
  };

  PlanRef plan;
  std::vector<Span> spans;                             ///< By ActivityId.
  std::vector<std::shared_ptr<const Timeline>> calls;  ///< By ActivityId: one repeat of the called plan, or null.

  /// The length of the critical path, with its slopes. A transfer's slopes are those of its bytes and of the
  /// capacity of the busiest resource on its route.
  Duration makespan;
  /// The critical path by Label::category, and by resource name or Label::limit. Each sums to the makespan.
  std::map<std::string, Seconds> by_category, by_limit;

  /// The largest entry of by_limit, or "none" for a plan that takes no time.
  [[nodiscard]] std::string bottleneck() const;
};

/// Runs the plans, independently, in one SimGrid process (about 1 ms for the process and 3 us for each transfer).
std::vector<Timeline> simulate(std::span<const PlanRef> plans);
Timeline simulate(const PlanRef& plan);

}  // namespace epochcast::core
