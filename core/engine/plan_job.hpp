#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/engine/plan.hpp"

namespace epochcast::core {

/// A plan as the worker gets it: numbers only.
struct WirePlan {
  struct Activity {
    double delay = 0, amount = 0;
    std::int32_t inner = -1;  ///< An earlier plan of the same request.
    Plan::Kind kind = Plan::Kind::kDelay;
    std::vector<std::uint32_t> after;
    Route route;

    template <class Archive>
    void serialize(Archive& archive) {
      archive(delay, amount, inner, kind, after, route);
    }
  };

  std::vector<double> capacities;
  std::vector<Activity> activities;
  std::vector<std::pair<ActivityId, double>> length;  ///< The terms of its first reading.
  bool only_replayed = false;                         ///< It runs inside other plans, on their resources.
  bool undisturbed = false;                           ///< See Plan::set_undisturbed.
  bool keeps_order = true;                            ///< Whether to report the order of its events.

  template <class Archive>
  void serialize(Archive& archive) {
    archive(capacities, activities, length, only_replayed, undisturbed, keeps_order);
  }
};

/// Something that happened to an activity: its flow began, or it finished.
struct PlanEvent {
  ActivityId activity;
  bool finished;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(activity, finished);
  }
};

/// What SimGrid made of a plan.
struct WireOutcome {
  std::vector<double> spans;     ///< Each activity's start and finish in turn, in seconds from the plan's own start.
  std::vector<PlanEvent> order;  ///< It also settles which of two events at one moment came first.

  template <class Archive>
  void serialize(Archive& archive) {
    archive(spans, order);
  }
};

inline constexpr std::string_view kPlanJob = "plans";

/// The worker's side of simulate(): from a list of WirePlan to a WireOutcome for each.
std::string run_plans(std::string_view request, World& world);

}  // namespace epochcast::core
