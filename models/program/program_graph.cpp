#include "models/program/program_graph.hpp"

#include <algorithm>
#include <cmath>

namespace epochcast::models {
namespace {

/// What an operation does after its stated time, and the class of ranks that does it.
class OperationWork {
 public:
  using Result = std::pair<Site, Work>;

  OperationWork(const ProgramScenario& job, const ProgramPhase& phase, JobMachine& machine,
                const Calibration& calibration)
      : job_(job), phase_(phase), machine_(machine), calibration_(calibration) {}

  Result operator()(const WaitPhase& /*wait*/) const { return {phase_.site, work::Idle()}; }
  Result operator()(const LoopPhase& /*loop*/) const { return {phase_.site, work::Idle()}; }

  Result operator()(const KernelPhase& kernel) const {
    if (!kernel.flops && !kernel.memory) return {phase_.site, work::Idle()};
    return {phase_.site, roofline_work(job_.machine(phase_.site).node.device, kernel)};
  }

  Result operator()(const CopyPhase& copy) const {
    const bool of_devices = copy.from == Site::kDevice || copy.to == Site::kDevice;
    return {of_devices ? Site::kDevice : Site::kAccelerator,
            work::Copy{copy.from, copy.to, copy.size, copy.efficiency}};
  }

  Result operator()(const CollectivePhase& collective) const {
    try {
      machine_.communicator(phase_.site, *collective.library).choose(collective.call);
    } catch (const InputError& error) {
      phase_.source.fail(error.what());
    }
    return {phase_.site, work::Collective{collective.call, collective.library}};
  }

  Result operator()(const FilePhase& file) const {
    const TierLimits limits = effective_limits(job_.platform, file.tier, file.access, calibration_);
    if (std::isinf(std::min({limits.aggregate.value(), limits.client.value(), limits.process.value()}))) {
      machine_.notes().warn(fmt::format("the platform states no bandwidth for its {} storage, so {}",
                                        kTierNames[static_cast<std::size_t>(file.tier)],
                                        limits.via_network ? "only the network limits it" : "using it is free"));
    }
    const bool own_streams = file.streams != job_.units(Site::kDevice) / job_.units(Site::kHost);
    for (const auto& [key, inert] : {std::pair{"streams", own_streams && std::isinf(limits.process.value())},
                                     {"request", file.request.value() > 0 && std::isinf(limits.requests.value())}}) {
      if (!inert) continue;
      machine_.notes().warn(
          fmt::format("a phase's `{}` has no effect until the {} storage is calibrated with IOR or fio", key,
                      kTierNames[static_cast<std::size_t>(file.tier)]));
    }
    return {Site::kHost,
            work::FileAccess{file.tier, file.access, limits, file.size, file.files, file.streams, file.request}};
  }

 private:
  const ProgramScenario& job_;
  const ProgramPhase& phase_;
  JobMachine& machine_;
  const Calibration& calibration_;
};

class ProgramBuilder {
 public:
  ProgramBuilder(const ProgramScenario& job, JobMachine& machine, const Calibration& calibration)
      : job_(job), machine_(machine), calibration_(calibration) {}

  /// One repeat of a phase.
  JobGraph once(const ProgramPhase& phase) {
    JobGraph graph;
    const LoopPhase* loop = phase.loop();
    if (loop == nullptr) {
      add_operation(graph, phase, 0, {});
      return graph;
    }
    graph.window = loop->pipeline;
    const bool pipelined = loop->pipeline > 1 && phase.repeat > 1;
    std::vector<TaskId> ends;
    std::vector<TaskId> last_of_stream;
    for (const ProgramPhase& inner : loop->body) {
      std::vector<Dependency> after;
      after.reserve(inner.after.size());
      for (const std::size_t earlier : inner.after) after.push_back({ends[earlier]});
      // A phase goes on in the stream of one that it waits for, so that phases in a row are known never to meet.
      // In a pipeline each takes the repeats at its own pace.
      auto stream = std::ranges::find_first_of(last_of_stream, after, {}, {}, &Dependency::task);
      if (pipelined || stream == last_of_stream.end()) stream = last_of_stream.emplace(last_of_stream.end());
      *stream = ends.emplace_back(add_phase(graph, inner, stream - last_of_stream.begin(), std::move(after)));
    }
    return graph;
  }

 private:
  TaskId add_phase(JobGraph& graph, const ProgramPhase& phase, Stream stream, std::vector<Dependency> after) {
    if (phase.loop() == nullptr && phase.repeat == 1) return add_operation(graph, phase, stream, std::move(after));
    const Label label{phase.name, phase.loop() == nullptr ? static_cast<Account>(phase.operation) : kNoAccount};
    const work::Loop loop{std::make_shared<const JobGraph>(once(phase)), phase.repeat, phase.source};
    return graph.add({label, phase.site, stream, loop, std::move(after)});
  }

  TaskId add_operation(JobGraph& graph, const ProgramPhase& phase, Stream stream, std::vector<Dependency> after) {
    OperationWork::Result made;
    in_phase(phase.name, [&] { made = std::visit(OperationWork(job_, phase, machine_, calibration_), phase.work); });
    const Label label{phase.name, static_cast<Account>(phase.operation)};
    if (phase.time) {
      const bool computes = std::holds_alternative<KernelPhase>(phase.work);
      const Work stated = computes ? Work(work::Compute{*phase.time, Limit::kStatedTimes})
                                   : work::Idle{*phase.time, Limit::kStatedTimes};
      const TaskId task = graph.add({label, made.first, stream, stated, std::exchange(after, {})});
      if (std::holds_alternative<work::Idle>(made.second)) return task;
    }
    return graph.add({label, made.first, stream, std::move(made.second), std::move(after)});
  }

  const ProgramScenario& job_;
  JobMachine& machine_;
  const Calibration& calibration_;
};

}  // namespace

work::Compute roofline_work(const Device& device, const KernelPhase& kernel) {
  const Seconds computing = kernel.flops.value_or(Flops()) / device.peak(kernel.precision);
  const Seconds moving = kernel.memory.value_or(Bytes()) / device.memory_bandwidth;
  return {std::max(computing, moving) / kernel.efficiency,
          computing >= moving ? Limit::kDeviceArithmetic : Limit::kDeviceMemory};
}

Allocation program_allocation(const PlacedJob& job, std::uint64_t seed) {
  return {.devices = {.nodes = job.units(Site::kHost),
                      .ranks = job.units(Site::kDevice),
                      .placement = name_of(job.placement),
                      .shape = job.shape,
                      .seed = seed},
          .accelerators = job.units(Site::kAccelerator)};
}

JobGraph program_graph(const ProgramScenario& job, JobMachine& machine, const Calibration& calibration) {
  return ProgramBuilder(job, machine, calibration).once(job.program);
}

JobGraph operation_graph(const ProgramScenario& job, const ProgramPhase& operation, JobMachine& machine,
                         const Calibration& calibration) {
  return ProgramBuilder(job, machine, calibration).once(operation);
}

}  // namespace epochcast::models
