#pragma once

#include "studies/formats/phase_format.hpp"

namespace epochcast::studies {

const SectionInfo& program_fields();

/// A workload's `program`, as a loop that runs once. Every refusal names the phase.
ProgramPhase parse_program(const Input& program, PhaseContext& context);

}  // namespace epochcast::studies
