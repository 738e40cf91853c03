#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "models/program/program.hpp"
#include "studies/formats/formula.hpp"

namespace epochcast::studies {

struct PhaseReader;
using PhaseWork = decltype(ProgramPhase::work);

struct PhaseKind {
  std::string_view name;
  std::vector<std::string_view> keys;                       ///< With those that every phase has.
  PhaseWork (*parse)(const PhaseReader& reader) = nullptr;  ///< Null for a loop, which is a list of phases.

  [[nodiscard]] bool is_loop() const { return parse == nullptr; }
};

std::span<const PhaseKind> phase_kinds();
const PhaseKind& find_phase_kind(const Input& name);
/// The keys of all kinds.
SectionInfo phase_fields();
ValueType formula_type();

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
void parse_operation(const PhaseKind& kind, const Input& input, PhaseContext& context, ProgramPhase& phase);

}  // namespace epochcast::studies
