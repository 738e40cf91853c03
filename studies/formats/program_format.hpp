#pragma once

#include "studies/formats/phase_format.hpp"

namespace epochcast::studies {

/// A workload's `program`, as a loop that runs once. Every refusal names the phase.
ProgramPhase parse_program(const Input& program, PhaseContext& context);

}  // namespace epochcast::studies
