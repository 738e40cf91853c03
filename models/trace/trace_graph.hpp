#pragma once

#include "models/lowering/lowering.hpp"
#include "models/trace/matching.hpp"

namespace epochcast::models {

struct TraceGraph {
  /// Its accounts are the kinds of node.
  JobGraph graph;
  /// What sets most of the compute nodes' time, where each runs alone.
  Limit compute_limit = Limit::kNone;
};

/// The machine has as many devices as the trace has ranks. With `each_layer`, the tasks are named for a timeline.
TraceGraph trace_graph(const MatchedTrace& matched, const Library& library, JobMachine& machine,
                       const SimulationOptions& options);

}  // namespace epochcast::models
