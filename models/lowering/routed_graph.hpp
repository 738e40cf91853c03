#pragma once

#include <vector>

#include "models/lowering/resource_table.hpp"

namespace epochcast::models {

/// A flow on the resources of a plan.
struct RoutedFlow {
  Volume bytes;
  std::vector<Route> routes;  ///< One if folded, and otherwise one for each flow, rank by rank.
  Count routes_per_rank = 1;
};

struct RoutedLeg {
  std::vector<Wait> waits;
  std::vector<RoutedFlow> flows;
};

/// A task, ready to be listed in a plan any number of times.
struct RoutedTask {
  const Task* task;
  Stream stream = 0;  ///< Numbered over the whole plan, whatever loop it is in.
  ResourceKinds uses;
  double times = 1;  ///< That it runs in one iteration of the outermost graph.
  std::vector<RoutedLeg> legs;
  PlanRef messages;  ///< In place of the legs, for a collective that is not folded.
  /// The tasks of a loop that may share a resource with something beside it. Empty for one that is alone.
  std::vector<RoutedTask> body;
  /// The task that this one repeats, if it does. It alone has the legs, the messages and the times of both.
  const RoutedTask* original = nullptr;
  Count repeats = 0;  ///< The tasks that repeat this one.

  /// The one that says what its work is.
  [[nodiscard]] const RoutedTask& done_as() const { return original != nullptr ? *original : *this; }
};

/// A graph's tasks on one table of resources.
struct RoutedGraph {
  std::vector<RoutedTask> tasks;
  ResourceKinds shared;  ///< The kinds that several streams use.
  double messages = 0;   ///< Of the unfolded collectives, if each task runs once.
  Seconds doubt;         ///< See LoweredJob. It leaves out the loops that are alone.
};

/// Finds out what can meet, and routes every task. With `pipelined`, iterations of the graph overlap.
RoutedGraph route_graph(const JobGraph& graph, bool pipelined, JobMachine& machine, ResourceTable& table,
                        Detail detail);

}  // namespace epochcast::models
