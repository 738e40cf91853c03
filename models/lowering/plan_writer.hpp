#pragma once

#include <functional>
#include <span>
#include <vector>

#include "models/lowering/routed_graph.hpp"

namespace epochcast::models {

/// Lists iterations of a routed graph as the activities of a plan.
class PlanWriter {
 public:
  struct Settings {
    Detail detail = Detail::kFolded;
    /// Whether each rank has activities of its own. Otherwise one stands for its class.
    bool by_rank = false;
    /// The factor on the varying work of a rank in an iteration.
    std::function<Traced(Count iteration, Count rank)> variation;
    /// Lowers a loop that shares nothing into a plan of its own, and says how many times to call it.
    std::function<std::pair<PlanRef, double>(const work::Loop& loop, Count repeats)> plan_of_loop;
  };

  /// The ends of one iteration.
  struct Iteration {
    /// A class's activities that finish a task: one, or one for each rank.
    struct Finish {
      Site site = Site::kDevice;
      Plan::After activities;
      RankRange ranks;
    };

    std::vector<Finish> tasks;
    ActivityId end = 0;
  };

  /// All three must outlive it.
  PlanWriter(Plan& plan, ResourceTable& table, const JobMachine& machine, ResourceKinds shared, Settings settings)
      : plan_(plan), table_(table), machine_(machine), shared_(shared), settings_(std::move(settings)) {}

  std::vector<Iteration> write(const JobGraph& graph, std::span<const RoutedTask> tasks, Count iterations);

 private:
  using Finish = Iteration::Finish;

  /// Where a task is listed.
  struct Place {
    Count iteration = 0;  ///< Of the outermost graph.
    Count times = 1;      ///< The repeats that this one listing stands for.
    Count room = 0;       ///< The tasks that a loop here may list.
  };

  std::vector<Iteration> write(const JobGraph& graph, std::span<const RoutedTask> tasks, std::span<const Place> places,
                               const Plan::After& entry);
  Finish write(const RoutedTask& task, std::span<const Finish* const> before, Place place);
  ActivityId write_legs(const RoutedTask& listed, Count rank, const Traced& scale, Plan::After after);
  ActivityId write_collective(const RoutedTask& listed, const work::Collective& collective, Count times,
                              Plan::After after);
  ActivityId write_loop(const RoutedTask& task, const work::Loop& loop, Place place, Plan::After after);
  Plan::After awaited_by(const Task& task, Count rank, std::span<const Finish* const> before);
  /// The ranks of a class on each host.
  const std::vector<std::vector<Count>>& ranks_by_host(Site site);

  Plan& plan_;
  ResourceTable& table_;
  const JobMachine& machine_;
  ResourceKinds shared_;
  Settings settings_;
  std::array<std::vector<std::vector<Count>>, kSiteNames.size()> ranks_by_host_;
};

/// The tasks that a plan lists for the loops in it.
inline constexpr Count kMostListedTasks = 200'000;

}  // namespace epochcast::models
