#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/engine/timeline.hpp"
#include "models/graph/job_graph.hpp"
#include "models/lowering/job_machine.hpp"

namespace epochcast::models {

struct SimulationOptions {
  bool exhaustive = false;  ///< Every rank and message.
  bool each_layer = false;  ///< An activity for each layer, for a timeline. Otherwise runs of layers are merged.
  std::uint64_t seed = 0;
  bool step_only = false;  ///< Evaluation and staging are taken as instant, for a fit to the step alone.
  bool usual_staging =
      false;  ///< For a measured run: unstated data lies where people put it, and not where it is best.
};

struct LoweredJob {
  /// Its length is that of one iteration in the steady state. The graph's own readings follow that one.
  PlanRef plan;
  /// How far folding may have moved that length from the one with every rank and message. Zero if exhaustive.
  Seconds doubt;
  /// Where ranks drew their times: the end of the last iteration of the warm-up, if any, and of each timed one.
  std::vector<ActivityId> sampled_ends;
  bool warmed_up = false;

  /// Twice the standard error of the mean over the sampled iterations, or nothing if none was drawn. It is an upper
  /// bound, since the draws are stratified.
  [[nodiscard]] std::optional<Seconds> sampling_error(const Timeline& timeline) const;
  /// Warns if the doubt is a large part of the simulated length. `what` is "step" or the like.
  void warn_of_doubt(const Timeline& timeline, std::string_view what, Notes& notes) const;
};

/// The one way from a job graph to a plan.
///
/// Everything that can run at the same time is in one plan, on one table of resources, and SimGrid shares them out.
/// Normally one rank stands for its class, and one flow for a pattern of traffic. With `exhaustive` each rank is a
/// class of its own, and each message a flow. A loop that shares nothing is simulated once, or for a short steady
/// stretch, and the rest of its repeats are counted.
LoweredJob lower(const JobGraph& graph, JobMachine& machine, const SimulationOptions& options = {});

/// The same for a job of one task.
LoweredJob lower(Task task, JobMachine& machine, const SimulationOptions& options = {});

}  // namespace epochcast::models
