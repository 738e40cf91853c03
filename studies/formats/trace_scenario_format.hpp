#pragma once

#include "models/program/program.hpp"
#include "studies/formats/workload_format.hpp"

namespace epochcast::studies {

/// A workload's `trace` on a part of a machine.
struct TraceScenario : PlacedJob {
  std::shared_ptr<const MatchedTrace> matched;  ///< With a rank on each of the job's devices.
  Count traced_ranks = 0;
  const Library* library = nullptr;
};

/// `input` has its `extends` merged in, and `file` is its workload, which has a trace.
TraceScenario parse_trace_scenario(const Input& input, const WorkloadFile& file, Notes& notes);

}  // namespace epochcast::studies
