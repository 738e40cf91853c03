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

/// The part of a breakdown to which an activity's time is booked. The plan's author numbers them.
using Account = std::uint16_t;
/// What would have to be better for a wait to be shorter, or a resource faster. The plan's author numbers them too.
using Cause = std::uint16_t;

/// What a timeline calls an activity, and where its time is booked.
struct Label {
  std::string name;  ///< "conv1 backward"
  Account account = 0;
  std::string track;  ///< Its row in a timeline, such as "stage 2 compute". Empty: that of its account.
};

/// A time of known length.
struct Wait {
  Cause cause;
  Duration time;
};

/// A time to read off a simulation: the sum of these activities' finishing times, each times its factor.
/// The period of a steady state, for one, is the end of a step less the end of the step before it.
struct Reading {
  struct Term {
    ActivityId activity;
    double factor = 1;
  };
  std::vector<Term> terms;
};

/// Activities with dependencies, over resources with capacities. Everything that epochcast times is one of these.
///
/// An activity waits for all of `after`, which were added before it, so a plan has no cycle.
class Plan {
 public:
  using After = std::vector<ActivityId>;

  /// Transfers share it max-min fairly.
  struct Resource {
    Cause cause;
    Rate capacity;
  };

  enum class Kind : std::uint8_t { kDelay, kTransfer, kScaleCapacity, kCall, kReplay };

  /// First its waits, and then what its kind says.
  struct Activity {
    Kind kind = Kind::kDelay;
    Label label;
    After after;
    std::vector<Wait> waits;
    Traced amount;  ///< The bytes of a transfer, the factor on a capacity, or the repeats of a call or replay.
    Route route;
    PlanRef inner;  ///< Of a call or replay.

    [[nodiscard]] Seconds waiting() const;
  };

  /// The capacity must be finite.
  ResourceId resource(Cause cause, Rate capacity);

  ActivityId delay(Label label, std::vector<Wait> waits, After after = {});
  /// Ends when all of `after` have.
  ActivityId join(After after) { return delay({}, {}, std::move(after)); }
  /// The waits, and then a flow over every resource of `route` at once.
  ActivityId transfer(Label label, const Volume& bytes, Route route, std::vector<Wait> waits = {}, After after = {});
  /// Multiplies the capacity of these resources from then on, and takes no time.
  ActivityId scale_capacity(Route resources, Traced factor, After after);
  /// For work that shares nothing with the rest: `plan` has resources of its own, SimGrid runs it once, and each of the
  /// repeats takes that time. Its time is booked as `plan` books it.
  ActivityId call(Label label, PlanRef plan, double repeats = 1, After after = {});
  /// SimGrid runs `plan` so many times in a row, in place. Its routes are over the resources of this plan, and it has
  /// none of its own. Only a plan that is explained by another can replay.
  ActivityId replay(Label label, PlanRef plan, std::uint64_t repeats = 1, After after = {});

  /// For a plan that is replayed: nothing else uses its resources while it runs. So SimGrid runs it the first time, and
  /// every later replay takes as long.
  void set_undisturbed() { undisturbed_ = true; }

  /// The first reading is the plan's length. Without any, that is the time until all activities have finished.
  void read(Reading reading) { readings_.push_back(std::move(reading)); }
  /// For a plan too large to differentiate. It takes its slopes and its breakdowns from `smaller`, which has the same
  /// readings, each scaled to its own time.
  void explain_by(PlanRef smaller) { explanation_ = std::move(smaller); }

  [[nodiscard]] const std::vector<Resource>& resources() const { return resources_; }
  [[nodiscard]] const std::vector<Activity>& activities() const { return activities_; }
  [[nodiscard]] const std::vector<Reading>& readings() const { return readings_; }
  [[nodiscard]] const PlanRef& explanation() const { return explanation_; }
  [[nodiscard]] bool undisturbed() const { return undisturbed_; }

 private:
  ActivityId add(Activity activity);

  std::vector<Resource> resources_;
  std::vector<Activity> activities_;
  std::vector<Reading> readings_;
  PlanRef explanation_;
  bool undisturbed_ = false;
};

inline PlanRef share(Plan plan) { return std::make_shared<const Plan>(std::move(plan)); }

}  // namespace epochcast::core
