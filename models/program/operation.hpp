#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/program/program.hpp"

namespace epochcast::models {

/// One thing that every device, host or accelerator of the job does at the same time.
struct ProgramOperation {
  PlanRef plan;                      ///< It alone, once.
  std::string activity;              ///< "compute", "copy", "communication", "storage" or "wait".
  std::vector<std::string> engines;  ///< What it keeps busy. Operations that overlap on one take equal shares of it.
  std::string algorithm;             ///< Of a collective.
  std::string name;
  double count = 1;  ///< How often it runs in all.
};

/// In the order of operations_of(). Every refusal names the phase.
std::vector<ProgramOperation> plan_operations(const ProgramScenario& job, const Calibration& calibration,
                                              bool exhaustive, std::uint64_t seed, Notes& notes);

}  // namespace epochcast::models
