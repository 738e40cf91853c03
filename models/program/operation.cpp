#include "models/program/operation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "models/collectives/algorithm.hpp"
#include "models/storage/tiers.hpp"

namespace epochcast::models {
namespace {

/// A phase being read.
struct PhaseReader {
  const Input& phase;
  Site site;
  const Formulas& formulas;
  ProgramJob& job;

  void allow(std::vector<std::string_view> keys) const {
    keys.insert(keys.end(), {"name", "kind", "description", "on", "after", "repeat", "time"});
    phase.allow(keys);
  }
  [[nodiscard]] Bytes size() const { return formulas.quantity<Bytes>(phase.at("size")); }
  [[nodiscard]] double efficiency() const {
    constexpr double kLeast = 1e-9;
    const std::optional<Input> stated = phase.find("efficiency");
    const double share = stated ? formulas.number(*stated) : 1;
    if (share < kLeast || share > 1)
      stated->fail(fmt::format("comes to {:g}, but must be from {:g} to 1", share, kLeast));
    return share;
  }
  /// A plan that starts with the phase's stated `time`.
  [[nodiscard]] Plan start() const {
    Plan plan;
    plan.delay({"stated time", "", "its stated time"}, formulas.quantity_or_zero<Seconds>(phase, "time"));
    return plan;
  }
  [[nodiscard]] PlanRef after_stated_time(PlanRef inner) const {
    if (!phase.has("time")) return inner;
    Plan plan = start();
    plan.call({phase.at("kind").text()}, std::move(inner), 1, {0});
    return share(std::move(plan));
  }
};

/// time + max(flops / peak, memory / memory bandwidth) / efficiency
ProgramOperation plan_kernel_phase(const PhaseReader& in) {
  in.allow({"flops", "memory", "precision", "efficiency"});
  const Input& phase = in.phase;
  const std::string site = name_of(in.site);
  Plan plan = in.start();
  if (!phase.has("flops") && !phase.has("memory")) {
    if (!phase.has("time")) phase.fail("a kernel needs `flops`, `memory` or `time`");
    if (phase.has("efficiency"))
      phase.fail("efficiency", "applies to `flops` and `memory`, and the kernel has neither");
    return {share(std::move(plan)), "compute", {site}};
  }
  const Device& device = in.job.node(in.site).device;
  if (in.site == Site::kHost && device.kind != "cpu") {
    phase.fail(R"(a platform states no rates for its host; give the kernel a `time`, such as "2 GB / 10 GB/s")");
  }
  const Precision precision = phase.has("precision") ? parse_precision(phase.at("precision")) : Precision::kFp32;
  const auto column = static_cast<std::size_t>(precision);
  if (device.peaks[column].value() == 0 && precision != Precision::kFp16Storage) {
    in.job.notes().warn(
        fmt::format("{} states no {} peak, so its fp32 peak is taken", device.name, kPrecisionNames[column]));
  }
  if (!phase.has("efficiency")) {
    in.job.notes().warn(
        "a kernel that states no efficiency runs at the data sheet's peak, so the time is a lower bound");
  }
  const Seconds computing = in.formulas.quantity_or_zero<Flops>(phase, "flops") / device.peak(precision);
  const Seconds moving = in.formulas.quantity_or_zero<Bytes>(phase, "memory") / device.memory_bandwidth;
  plan.delay({"kernel", "", site + (computing >= moving ? " compute" : " memory bandwidth")},
             std::max(computing, moving) / in.efficiency(), {0});
  return {share(std::move(plan)), "compute", {site}};
}

/// The size is one device's, or one accelerator's where an accelerator is at either end.
ProgramOperation plan_copy_phase(const PhaseReader& in) {
  in.allow({"from", "to", "size", "efficiency"});
  const Site from = in.job.site(in.phase.at("from"));
  const Site to = in.job.site(in.phase.at("to"));
  if (from == to) in.phase.fail("to", "is where the copy comes from; a `message` goes between two of a kind");
  const Site counted = from == Site::kAccelerator || to == Site::kAccelerator ? Site::kAccelerator : Site::kDevice;
  ProgramOperation copy{.activity = "copy"};
  Plan plan = in.start();
  Route route;
  for (const Site end : {from, to}) {
    if (end == Site::kHost) continue;
    const Bandwidth link = in.job.node(end).host_bandwidth;
    if (link == kUnlimited)
      in.job.notes().warn(
          fmt::format("the platform states no host_bandwidth for a {}, so copies are free", name_of(end)));
    const Count sharers = (in.job.units(counted) + in.job.units(end) - 1) / in.job.units(end);
    copy.engines.push_back(fmt::format("link {} the {}", end == from ? "from" : "to", name_of(end)));
    route.push_back({plan.resource(copy.engines.back(), link * in.efficiency() / sharers)});
  }
  plan.transfer({"copy"}, in.size(), std::move(route), {}, {0});
  copy.plan = share(std::move(plan));
  return copy;
}

ProgramOperation plan_communication(const PhaseReader& in, const CollectiveCall& call) {
  const Count units = in.job.units(in.site);
  if (call.groups.size > units / call.groups.stride || units % (call.groups.size * call.groups.stride) != 0) {
    in.phase.fail(fmt::format("the job's {} {}s do not divide into groups of {} that lie {} apart", units,
                              name_of(in.site), call.groups.size, call.groups.stride));
  }
  CollectivePlan made;
  const std::string library = in.phase.text_or("library", "");
  try {
    made = in.job.communicator(in.site, library).plan(call);
  } catch (const InputError& error) {
    in.phase.fail(error.what());
  }
  return {in.after_stated_time(made.plan),
          "communication",
          {in.site == Site::kAccelerator ? "accelerator network" : "network"},
          made.algorithm};
}

/// Every rank sends `size` to each of its neighbours in a mesh.
ProgramOperation plan_message_phase(const PhaseReader& in) {
  constexpr std::size_t kMostAxes = 6;
  in.allow({"size", "grid", "stride", "library"});
  const Count stride = in.formulas.count_or(in.phase, "stride", 1, 1, kMostRanks);
  CollectiveCall call{.op = CollectiveOp::kHalo, .bytes = in.size()};
  call.groups = {std::max<Count>(1, in.job.units(in.site) / stride), stride};
  if (const auto grid = in.phase.find("grid")) {
    if (grid->items().empty() || grid->items().size() > kMostAxes) grid->fail("needs one to six lengths");
    call.groups.size = 1;
    for (const Input& length : grid->items()) {
      call.grid.push_back(in.formulas.count(length, 1, kMostRanks / call.groups.size));
      call.groups.size *= call.grid.back();
    }
  }
  ProgramOperation message = plan_communication(in, call);
  message.algorithm.clear();
  return message;
}

ProgramOperation plan_collective_phase(const PhaseReader& in) {
  in.allow({"op", "size", "algorithm", "group", "stride", "library"});
  const Count stride = in.formulas.count_or(in.phase, "stride", 1, 1, kMostRanks);
  const Count group =
      in.formulas.count_or(in.phase, "group", std::max<Count>(1, in.job.units(in.site) / stride), 1, kMostRanks);
  return plan_communication(
      in, {parse_op(in.phase.at("op")), in.size(), in.phase.text_or("algorithm", "default"), {group, stride}});
}

/// The size is one node's.
template <Access kAccess>
ProgramOperation plan_file_phase(const PhaseReader& in) {
  constexpr Count kMostStreams = 65536;
  in.allow({"tier", "size", "files", "streams", "request"});
  const Input& phase = in.phase;
  const Platform& platform = in.job.platform();
  const std::size_t index = phase.has("tier") ? phase.at("tier").choice(kTierNames) : 0;
  const auto tier = static_cast<Tier>(index);
  const std::optional<StorageTier> sheet = tier == Tier::kShared  ? platform.storage.shared
                                           : tier == Tier::kLocal ? platform.storage.local
                                                                  : platform.storage.burst_buffer;
  if (!sheet) phase.fail("tier", fmt::format("{} has no {} storage", platform.name, kTierNames[index]));
  const Count nodes = in.job.units(Site::kHost);
  const StorageLoad load{
      .nodes = nodes,
      .streams_per_node = in.formulas.count_or(phase, "streams", in.job.units(Site::kDevice) / nodes, 1, kMostStreams),
      .bytes_per_node = in.size(),
      .files_per_node = phase.has("files") ? in.formulas.number(phase.at("files")) : 0,
      .transfer = in.formulas.quantity_or_zero<Bytes>(phase, "request")};
  const Bytes room = sheet->capacity / (tier == Tier::kLocal ? std::min(nodes, sheet->shared_by) : nodes);
  if (load.bytes_per_node > room) {
    phase.fail("size", fmt::format("{} for each node does not fit in the {} storage, which has {}",
                                   to_text(load.bytes_per_node), kTierNames[index], to_text(room)));
  }
  const TierLimits limits = effective_limits(platform, tier, kAccess, in.job.calibration());
  if (std::isinf(std::min({limits.aggregate.value(), limits.client.value(), limits.process.value()}))) {
    in.job.notes().warn(
        fmt::format("the platform states no bandwidth for its {} storage, so using it is free", kTierNames[index]));
  }
  return {in.after_stated_time(storage_plan(limits, load)), "storage", {fmt::format("{} storage", kTierNames[index])}};
}

ProgramOperation plan_wait_phase(const PhaseReader& in) {
  in.allow({});
  if (!in.phase.has("time")) in.phase.fail("time", "is missing");
  return {share(in.start()), "wait"};
}

}  // namespace

ProgramOperation plan_operation(const Input& phase, Site site, const Formulas& formulas, ProgramJob& job) {
  // In the order of kPhaseKinds.
  constexpr std::array kPlanners{plan_kernel_phase,
                                 plan_copy_phase,
                                 plan_message_phase,
                                 plan_collective_phase,
                                 plan_file_phase<Access::kRead>,
                                 plan_file_phase<Access::kWrite>,
                                 plan_wait_phase};
  return kPlanners.at(phase.at("kind").choice(kPhaseKinds))({phase, site, formulas, job});
}

}  // namespace epochcast::models
