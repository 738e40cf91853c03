#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/engine/world.hpp"

namespace epochcast::core {

/// A plan as the worker gets it: numbers only.
struct WirePlan {
  struct Activity {
    double delay = 0, bytes = 0, repeats = 0;
    std::int32_t called = -1;  ///< An earlier plan of the same request.
    bool replayed = false;
    std::vector<std::uint32_t> after;
    Route route;

    template <class Archive>
    void serialize(Archive& archive) {
      archive(delay, bytes, repeats, called, replayed, after, route);
    }
  };

  std::vector<double> capacities;
  std::vector<Activity> activities;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(capacities, activities);
  }
};

/// For each plan, each activity's start and finish in turn, in seconds from the plan's own start.
using WireSpans = std::vector<std::vector<double>>;

inline constexpr std::string_view kPlanJob = "plans";

/// The worker's side of simulate(): from a list of WirePlan to WireSpans.
std::string run_plans(std::string_view request, World& world);

}  // namespace epochcast::core
