#pragma once

#include <memory>
#include <vector>

#include "core/input/fields.hpp"
#include "models/trace/matching.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// The keys of a workload's `trace`, of its classes and of their nodes.
std::vector<SectionInfo> trace_sections();

/// A workload's `trace`, folded and matched at its own size.
std::shared_ptr<const MatchedTrace> parse_trace(const Input& input);

}  // namespace epochcast::studies
