#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/engine/world.hpp"
#include "core/quantity.hpp"

namespace epochcast::core {

class Plan;
using PlanRef = std::shared_ptr<const Plan>;
using ActivityId = std::uint32_t;

/// What an activity is called in a timeline, and where its time is booked in a breakdown.
struct Label {
  std::string name;      ///< "conv1 backward"
  std::string category;  ///< "compute", "communication", "staging"... A call without one keeps its plan's own.
  std::string limit;     ///< What a delay blames: "device compute", "network latency". Transfers blame a resource.
};

/// Activities with dependencies, over resources with capacities. Everything that epochcast times is one of these.
///
/// An activity waits for all of `after`, which were added before it, so a plan has no cycle. A plan stays symbolic
/// through calls: a called plan has resources of its own, SimGrid runs it once, and each repeat takes that time.
class Plan {
 public:
  using After = std::vector<ActivityId>;

  /// Transfers share it max-min fairly. `name` is what a result calls the bottleneck: "NIC", "leaf uplink".
  struct Resource {
    std::string name;
    Rate capacity;
  };

  /// First the delay, then the bytes over the route or the repeats of the called plan.
  struct Activity {
    Label label;
    After after;
    Duration delay;
    Volume bytes;
    Route route;
    PlanRef called;
    Traced repeats;
    bool replayed = false;
  };

  ResourceId resource(std::string name, Rate capacity);
  /// A computation, or any other wait of known length.
  ActivityId delay(Label label, Duration duration, After after = {});
  /// `latency`, then a flow over every resource of `route` at once. Unlimited resources are dropped.
  ActivityId transfer(Label label, Volume bytes, Route route, Duration latency = {}, After after = {});
  /// `plan`, `repeats` times in a row. Pass the same pointer for the same plan: it is then simulated once.
  ActivityId call(Label label, PlanRef plan, Traced repeats = 1, After after = {});
  /// As call(), but SimGrid runs every repeat, in place and in time. This is `--exhaustive`.
  ActivityId replay(Label label, PlanRef plan, std::uint64_t repeats = 1, After after = {});

  [[nodiscard]] const std::vector<Resource>& resources() const { return resources_; }
  [[nodiscard]] const std::vector<Activity>& activities() const { return activities_; }

 private:
  ActivityId add(Activity activity);

  std::vector<Resource> resources_;
  std::vector<Activity> activities_;
};

inline PlanRef share(Plan plan) { return std::make_shared<const Plan>(std::move(plan)); }

}  // namespace epochcast::core
