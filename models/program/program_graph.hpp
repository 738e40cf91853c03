#pragma once

#include <string>
#include <vector>

#include "models/lowering/lowering.hpp"
#include "models/program/program.hpp"

namespace epochcast::models {

/// The account of a loop, whose operations have their own.
inline constexpr Account kNoAccount = kMostPhases;

Allocation program_allocation(const PlacedJob& job, std::uint64_t seed);

/// A kernel by itself on a device.
work::Compute roofline_work(const Device& device, const KernelPhase& kernel);

/// The whole program. Its accounts are the places of its operations in operations_of(). Every refusal names the phase.
JobGraph program_graph(const ProgramScenario& job, JobMachine& machine, const Calibration& calibration);

/// One repeat of one operation, by itself.
JobGraph operation_graph(const ProgramScenario& job, const ProgramPhase& operation, JobMachine& machine,
                         const Calibration& calibration);

}  // namespace epochcast::models
