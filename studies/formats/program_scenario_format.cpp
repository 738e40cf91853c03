#include "studies/formats/program_scenario_format.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "studies/formats/program_format.hpp"
#include "studies/formats/run_format.hpp"
#include "studies/formats/scenario_format.hpp"

namespace epochcast::studies {
namespace {

Count job_nodes(const Input& input, const Platform& platform, Notes& notes, Count usual_devices) {
  const auto enough_for = [&](std::string_view key, Count usual, Count per_node) {
    return per_node == 0 ? 1 : (input.count_or(key, usual) + per_node - 1) / per_node;
  };
  const Count nodes = input.count_or("nodes", std::max(enough_for("devices", usual_devices, platform.node.devices),
                                                       enough_for("accelerators", 1, platform.accelerators_per_node)));
  if (nodes > platform.nodes) {
    input.fail("nodes", fmt::format("{} is more than the {} that {} has; to enlarge it, set platform.nodes", nodes,
                                    platform.nodes, platform.name));
  }
  if (!input.has("nodes")) notes.defaulted("nodes", fmt::format("{}: the fewest that hold the job", nodes));
  return nodes;
}

/// By Site.
std::array<Count, kSiteNames.size()> job_units(const Input& input, const Platform& platform, Notes& notes,
                                               std::optional<Count> usual_devices) {
  const Count nodes = job_nodes(input, platform, notes, usual_devices.value_or(1));
  const Count room = nodes * platform.node.devices;
  const bool usual = usual_devices && !input.has("nodes");
  const Count devices = input.count_or("devices", usual ? *usual_devices : room, nodes, room);
  if (!input.has("devices")) {
    notes.defaulted("devices", usual ? fmt::format("{}: the workload's own", devices)
                                     : fmt::format("{}: {} in a node", devices, platform.node.devices));
  }
  // The nodes that hold accelerators are taken first.
  const Count held =
      platform.accelerators ? std::min(nodes * platform.accelerators_per_node, platform.accelerators->nodes) : 0;
  if (held == 0 && input.has("accelerators")) input.fail("accelerators", platform.name + " has no node.accelerator");
  if (held > 0 && !input.has("accelerators"))
    notes.defaulted("accelerators", fmt::format("{}: all on those nodes", held));
  return {devices, nodes, input.count_or("accelerators", held, 1, held)};
}

/// What formulas know of the job.
Formulas::Names job_names(const ProgramScenario& job) {
  const auto number = [&](Site site) { return Amount{static_cast<double>(job.units(site))}; };
  return {{"nodes", number(Site::kHost)},
          {"devices", number(Site::kDevice)},
          {"accelerators", number(Site::kAccelerator)},
          {"device_memory", {job.platform.node.device.memory.value(), Bytes::dimension}}};
}

}  // namespace

const SectionInfo& program_scenario_fields() {
  static const SectionInfo fields = [] {
    constexpr std::array<std::string_view, 6> kAsInTraining{"nodes",     "devices", "library",
                                                            "placement", "shape",   "prices"};
    std::vector<FieldInfo> own{{"accelerators", CountType(), "Of the second kind of device. Only for a program."}};
    for (const FieldInfo& field : scenario_fields().fields()) {
      if (std::ranges::count(kAsInTraining, field.key) > 0) own.push_back(field);
    }
    return SectionInfo("scenario", std::move(own), {job_fields()});
  }();
  return fields;
}

std::shared_ptr<const WorkloadFile> untrained_workload(const Input& scenario) {
  const std::optional<Input> workload = scenario.is_object() ? scenario.find("workload") : std::nullopt;
  if (!workload) return nullptr;
  const std::shared_ptr<const WorkloadFile> file = load_workload(*workload);
  return file->trace || file->input.has("program") ? file : nullptr;
}

PlacedJob parse_placed_job(const Input& input, const WorkloadFile& file, Notes& notes,
                           std::optional<Count> usual_devices) {
  program_scenario_fields().allow(input);
  const std::string_view own = file.trace ? "trace" : "program";
  for (const std::string_view other : {"layers", "transformer", "program"}) {
    if (other != own && file.input.has(other))
      file.input.fail(own, fmt::format("does not go with `{}`; a workload has one of them", other));
  }
  PlacedJob job{.source = Source(input), .platform = scenario_platform(input), .workload = file.workload.name};
  job.units_by_site = job_units(input, job.platform, notes, usual_devices);
  if (const auto prices = input.find("prices")) job.prices = price_fields().parse(*prices);
  return job;
}

void parse_job_placement(const Input& input, PlacedJob& job) {
  if (const auto placement = input.find("placement"))
    job.placement = static_cast<PlacementPolicy>(placement->choice(kPlacementNames));
  if (const auto shape = input.find("shape")) job.shape = parse_shape(*shape);
}

ProgramScenario parse_program_scenario(const Input& input, Notes& notes) {
  const std::shared_ptr<const WorkloadFile> file = load_workload(input.at("workload"));
  ProgramScenario job{parse_placed_job(input, *file, notes)};
  const Input program = file->input.at("program");
  program_fields().allow(program);
  PhaseContext context{input, job, Formulas(job_names(job), program.find("constants").value_or(Input())), notes};
  job.program = parse_program(program, context);
  return job;
}

}  // namespace epochcast::studies
