#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "models/program/program_job.hpp"

namespace epochcast::models {

/// The last is a list of phases. The others are operations.
inline constexpr std::array<std::string_view, 8> kPhaseKinds{"kernel", "copy",  "message", "collective",
                                                             "read",   "write", "wait",    "loop"};

/// One thing that every device, host or accelerator of the job does at the same time.
struct ProgramOperation {
  PlanRef plan;                      ///< It alone, once.
  std::string activity;              ///< "compute", "copy", "communication", "storage" or "wait".
  std::vector<std::string> engines;  ///< What it keeps busy. Operations that overlap on one take equal shares of it.
  std::string algorithm;             ///< Of a collective.
};

/// `phase` is of any kind but a loop, and runs on `site`.
ProgramOperation plan_operation(const Input& phase, Site site, const Formulas& formulas, ProgramJob& job);

}  // namespace epochcast::models
