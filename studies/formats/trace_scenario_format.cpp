#include "studies/formats/trace_scenario_format.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "models/trace/matching.hpp"
#include "studies/formats/library_format.hpp"
#include "studies/formats/program_scenario_format.hpp"

namespace epochcast::studies {
namespace {

bool has_alltoall(const Trace& trace) {
  return std::ranges::any_of(trace.classes, [](const RankClass& each) {
    return std::ranges::count(each.nodes, TraceNode::Kind::kAlltoall, &TraceNode::kind) > 0;
  });
}

/// Replays the trace on the job's devices, or refuses to.
void fit_trace_to_job(const Input& input, TraceScenario& job, Notes& notes) {
  const Trace& trace = *job.matched->trace;
  Count& devices = job.units_by_site[static_cast<std::size_t>(Site::kDevice)];
  if (devices == trace.ranks) return;
  if (const std::optional<std::string> reason = why_not_data_parallel(trace)) {
    if (input.has("devices") || devices < trace.ranks || devices - trace.ranks >= job.platform.node.devices) {
      input.fail(
          input.has("devices") ? "devices" : "nodes",
          fmt::format("asks for {} devices, but the trace runs only on its own {}: it is not data-parallel, as {}",
                      devices, trace.ranks, *reason));
    }
    devices = trace.ranks;  // Its last node is not full.
    notes.defaulted("devices", fmt::format("{}: the trace's own", devices));
    return;
  }
  if (const Count most = std::min(kMostRanks, kMostGroupMembers / std::ssize(trace.families)); devices > most)
    input.fail("nodes", fmt::format("hold more than the limit of {} ranks for this trace", most));
  if (has_alltoall(trace))
    notes.warn("the trace has an all-to-all, so its ranks may share out a model; each keeps the work that it recorded");
  const auto replayed = std::make_shared<const Trace>(resized(trace, devices));
  job.matched = std::make_shared<const MatchedTrace>(match_trace(replayed, find_cohorts(*replayed)));
}

}  // namespace

TraceScenario parse_trace_scenario(const Input& input, const WorkloadFile& file, Notes& notes) {
  const Count ranks = file.trace->trace->ranks;
  TraceScenario job{parse_placed_job(input, file, notes, ranks), file.trace, ranks};
  if (input.has("accelerators")) input.fail("accelerators", "is only for a program");
  parse_job_placement(input, job);
  try {
    job.library = &find_library(input.text_or("library", usual_library(job.platform)));
  } catch (const InputError& error) {
    input.fail("library", error.what());
  }
  if (!input.has("library")) notes.defaulted("library", job.library->name + ": the usual one on this platform");
  fit_trace_to_job(input, job, notes);
  return job;
}

}  // namespace epochcast::studies
