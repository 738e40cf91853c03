#include "models/program/operation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace epochcast::models {
namespace {

/// A plan that starts with the phase's stated `time`.
Plan start(const ProgramPhase& phase) {
  Plan plan;
  plan.delay({"stated time", "", "its stated time"}, phase.time.value_or(Seconds()));
  return plan;
}

PlanRef after_stated_time(const ProgramPhase& phase, const char* kind, PlanRef inner) {
  if (!phase.time) return inner;
  Plan plan = start(phase);
  plan.call({kind}, std::move(inner), 1, {0});
  return share(std::move(plan));
}

struct OperationPlanner {
  const ProgramScenario& job;
  const Calibration& calibration;
  bool exhaustive;
  std::uint64_t seed;
  Notes& notes;
  std::map<std::pair<Site, const Library*>, Communicator> communicators;

  ProgramOperation operator()(const ProgramPhase& phase, const KernelPhase& kernel) const {
    const std::string site = name_of(phase.site);
    Plan plan = start(phase);
    if (kernel.flops || kernel.memory) {
      const Device& device = job.machine(phase.site).node.device;
      const Seconds computing = kernel.flops.value_or(Flops()) / device.peak(kernel.precision);
      const Seconds moving = kernel.memory.value_or(Bytes()) / device.memory_bandwidth;
      plan.delay({"kernel", "", site + (computing >= moving ? " compute" : " memory bandwidth")},
                 std::max(computing, moving) / kernel.efficiency, {0});
    }
    return {share(std::move(plan)), "compute", {site}};
  }

  ProgramOperation operator()(const ProgramPhase& phase, const CopyPhase& copy) const {
    const Site counted =
        copy.from == Site::kAccelerator || copy.to == Site::kAccelerator ? Site::kAccelerator : Site::kDevice;
    ProgramOperation made{.activity = "copy"};
    Plan plan = start(phase);
    Route route;
    for (const Site end : {copy.from, copy.to}) {
      if (end == Site::kHost) continue;
      const Count sharers = (job.units(counted) + job.units(end) - 1) / job.units(end);
      made.engines.push_back(fmt::format("link {} the {}", end == copy.from ? "from" : "to", name_of(end)));
      route.push_back(
          {plan.resource(made.engines.back(), job.machine(end).node.host_bandwidth * copy.efficiency / sharers)});
    }
    plan.transfer({"copy"}, copy.size, std::move(route), {}, {0});
    made.plan = share(std::move(plan));
    return made;
  }

  Communicator& communicator(Site site, const Library& library) {
    const bool own_network = site == Site::kAccelerator;
    JobLayout layout{.nodes = job.units(own_network ? site : Site::kHost), .ranks = job.units(site), .seed = seed};
    if (!own_network) {
      layout.placement = name_of(job.placement);
      layout.shape = job.shape;
    }
    return communicators
        .try_emplace({site, &library}, job.machine(site), layout, library, calibration, exhaustive, notes)
        .first->second;
  }

  ProgramOperation operator()(const ProgramPhase& phase, const CollectivePhase& collective,
                              const char* kind = "collective") {
    CollectivePlan made;
    try {
      made = communicator(phase.site, *collective.library).plan(collective.call);
    } catch (const InputError& error) {
      phase.source.fail(error.what());
    }
    return {after_stated_time(phase, kind, made.plan),
            "communication",
            {phase.site == Site::kAccelerator ? "accelerator network" : "network"},
            made.algorithm};
  }

  ProgramOperation operator()(const ProgramPhase& phase, const MessagePhase& message) {
    ProgramOperation made = (*this)(phase, message, "message");
    made.algorithm.clear();
    return made;
  }

  ProgramOperation operator()(const ProgramPhase& phase, const FilePhase& file) const {
    const std::string_view tier = kTierNames[static_cast<std::size_t>(file.tier)];
    const StorageLoad load{.nodes = job.units(Site::kHost),
                           .streams_per_node = file.streams,
                           .bytes_per_node = file.size,
                           .files_per_node = file.files,
                           .transfer = file.request};
    const TierLimits limits = effective_limits(job.platform, file.tier, file.access, calibration);
    if (std::isinf(std::min({limits.aggregate.value(), limits.client.value(), limits.process.value()}))) {
      notes.warn(fmt::format("the platform states no bandwidth for its {} storage, so using it is free", tier));
    }
    return {after_stated_time(phase, file.access == Access::kRead ? "read" : "write", storage_plan(limits, load)),
            "storage",
            {fmt::format("{} storage", tier)}};
  }

  ProgramOperation operator()(const ProgramPhase& phase, const WaitPhase& /*wait*/) const {
    return {share(start(phase)), "wait"};
  }

  ProgramOperation operator()(const ProgramPhase& /*phase*/, const LoopPhase& /*loop*/) const { return {}; }
};

}  // namespace

std::vector<ProgramOperation> plan_operations(const ProgramScenario& job, const Calibration& calibration,
                                              bool exhaustive, std::uint64_t seed, Notes& notes) {
  OperationPlanner planner{job, calibration, exhaustive, seed, notes};
  std::vector<ProgramOperation> operations;
  for (const ProgramPhase* phase : operations_of(job.program)) {
    in_phase(phase->name, [&] {
      operations.push_back(std::visit([&](const auto& work) { return planner(*phase, work); }, phase->work));
    });
    operations.back().name = phase->name;
    operations.back().count = phase->total_repeats;
  }
  return operations;
}

}  // namespace epochcast::models
