#pragma once

#include "core/input/fields.hpp"
#include "models/program/program.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

const SectionInfo& program_scenario_fields();

/// Whether the scenario's workload is a program, which does not train.
bool runs_program(const Input& scenario);

/// `input` has its `extends` merged in.
ProgramScenario parse_program_scenario(const Input& input, Notes& notes);

}  // namespace epochcast::studies
