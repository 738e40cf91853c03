#pragma once

#include "core/input/fields.hpp"
#include "models/program/program.hpp"
#include "studies/formats/workload_format.hpp"

namespace epochcast::studies {

const SectionInfo& program_scenario_fields();

/// The scenario's workload if it is a program or a trace, which have no layers, batches or epochs. Otherwise null.
std::shared_ptr<const WorkloadFile> untrained_workload(const Input& scenario);
inline bool runs_program(const Input& scenario) { return untrained_workload(scenario) != nullptr; }

/// All but the placement. A scenario that states no size gets `usual_devices`, or else one node.
PlacedJob parse_placed_job(const Input& input, const WorkloadFile& file, Notes& notes,
                           std::optional<Count> usual_devices = std::nullopt);
/// Reads `placement` and `shape`.
void parse_job_placement(const Input& input, PlacedJob& job);

/// `input` has its `extends` merged in.
ProgramScenario parse_program_scenario(const Input& input, Notes& notes);

}  // namespace epochcast::studies
