#pragma once

#include <vector>

#include "core/engine/timeline.hpp"
#include "models/program/operation.hpp"

namespace epochcast::models {

struct ProgramPlan {
  PlanRef plan;                 ///< Its categories are the names of the operations.
  std::vector<Timeline> alone;  ///< Each operation once, with the machine to itself.
};

/// Joins the operations into one plan.
///
/// Where phases can overlap on an engine, each also puts a flow on it whose work is the time that it takes alone, and
/// ends when that has drained. SimGrid therefore runs the operations first, from here.
///
/// A long pipeline is run for n and n + k repeats, from here too, and every further k repeats take the difference.
/// `exhaustive` lists every repeat.
ProgramPlan plan_program(const ProgramPhase& program, const std::vector<ProgramOperation>& operations, bool exhaustive);

}  // namespace epochcast::models
