#pragma once

#include <array>
#include <string_view>

#include "models/program/program.hpp"
#include "studies/formats/formula.hpp"

namespace epochcast::studies {

/// The last is a list of phases. The others are operations.
inline constexpr std::array<std::string_view, 8> kPhaseKinds{"kernel", "copy",  "message", "collective",
                                                             "read",   "write", "wait",    "loop"};

/// What the phases of one program are read against.
struct PhaseContext {
  const Input& scenario;
  ProgramScenario& job;  ///< Its `placement` and `shape` are read with the first phase that they apply to.
  Formulas formulas;
  Notes& notes;
};

/// Refuses a site that is unknown, or that the job lacks.
Site parse_site(const Input& name, const ProgramScenario& job);

/// Sets the `work` and `time` of a phase of any kind but a loop, whose `site` is already set.
void parse_operation(const Input& input, PhaseContext& context, ProgramPhase& phase);

}  // namespace epochcast::studies
