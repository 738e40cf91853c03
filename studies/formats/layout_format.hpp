#pragma once

#include "core/notes.hpp"
#include "models/training/scenario.hpp"
#include "platforms/platform.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// The keys of a scenario that parse_layout() reads.
const SectionInfo& layout_fields();
/// Refuses a value that is wrong by itself, whatever the other keys are.
void check_layout_keys(const Input& scenario);

/// What a layout is for.
struct LayoutContext {
  const Platform& platform;
  const Workload& workload;
  const WorkloadDefaults& defaults;
  Count sequence_length;
  Input usual;  ///< The stack's usual ways of dividing a transformer.
};

/// Derives what the scenario leaves out, and refuses what contradicts itself or the machine.
Layout parse_layout(const Input& scenario, const LayoutContext& context, Notes& notes);

}  // namespace epochcast::studies
