#pragma once

#include <optional>
#include <vector>

#include "core/engine/plan.hpp"
#include "models/collectives/overheads.hpp"
#include "models/collectives/traffic.hpp"

namespace epochcast::models {

/// A schedule with everything that gives it sizes, routes and costs.
struct Costing {
  const Schedule& schedule;
  Router& router;
  const Overheads& overheads;
  Bytes buffer;
  Bytes segment;  ///< Zero: the best size.
};

/// Folded messages that wait, flow and are added up, `repeats` times over.
struct Stage {
  struct Limit {
    LinkRole role;
    Rate rate;  ///< What the busiest link of this role leaves to each of its flows.
  };

  std::string name;
  double repeats = 1;
  Duration latency;
  Bytes bytes;
  std::vector<Limit> limits;
  Duration adding;
};

struct FoldedCollective {
  Duration launch;
  std::vector<Stage> stages;
  /// The sum of the stages. A library chooses its algorithm by it; times come from the plan.
  Seconds estimate;
  Count sampled = 0;  ///< See FoldedRound.
};

/// Nothing if the estimate passes `to_beat`, which spares folding the rest.
std::optional<FoldedCollective> fold_collective(const Costing& costing, Seconds to_beat);
Plan folded_plan(const FoldedCollective& folded);

/// Every message of every rank, on the links that it crosses. Throws InputError for more than can be simulated.
Plan exhaustive_plan(const Costing& costing);

// What the two share.

/// How a round's steps are cut and what they wait for.
struct StepCost {
  Count cuts = 1;
  Bytes bytes;
  Duration latency, adding;
};
StepCost step_cost(const Costing& costing, const Round& round, const Traffic& traffic);

/// How a pipeline of at least one edge is cut, and what each segment costs an edge before it flows.
struct SegmentCost {
  Count segments = 1;
  Bytes bytes;
  Duration gap, adding;
  Bytes per_tree;
};
SegmentCost segment_cost(const Costing& costing, const Pipeline& pipeline);

/// The label of a communication activity. `limit` is what its delay is blamed on.
inline Label communication(std::string name, std::string limit = "message latency") {
  return {std::move(name), "communication", std::move(limit)};
}

}  // namespace epochcast::models
