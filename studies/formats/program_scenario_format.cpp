#include "studies/formats/program_scenario_format.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "studies/formats/program_format.hpp"
#include "studies/formats/run_format.hpp"
#include "studies/formats/scenario_format.hpp"
#include "studies/formats/workload_format.hpp"

namespace epochcast::studies {
namespace {

Count job_nodes(const Input& input, const Platform& platform, Notes& notes) {
  const auto enough_for = [&](std::string_view key, Count per_node) {
    return per_node == 0 ? 1 : (input.count_or(key, 1) + per_node - 1) / per_node;
  };
  const Count nodes = input.count_or("nodes", std::max(enough_for("devices", platform.node.devices),
                                                       enough_for("accelerators", platform.accelerators_per_node)));
  if (nodes > platform.nodes) {
    input.fail("nodes", fmt::format("{} is more than the {} that {} has; to enlarge it, set platform.nodes", nodes,
                                    platform.nodes, platform.name));
  }
  if (!input.has("nodes")) notes.defaulted("nodes", fmt::format("{}: the fewest that hold the job", nodes));
  return nodes;
}

/// By Site.
std::array<Count, kSiteNames.size()> job_units(const Input& input, const Platform& platform, Notes& notes) {
  const Count nodes = job_nodes(input, platform, notes);
  const Count devices = input.count_or("devices", nodes * platform.node.devices, nodes, nodes * platform.node.devices);
  if (!input.has("devices"))
    notes.defaulted("devices", fmt::format("{}: {} in a node", devices, platform.node.devices));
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

bool runs_program(const Input& scenario) {
  const std::optional<Input> workload = scenario.is_object() ? scenario.find("workload") : std::nullopt;
  return workload && load_workload(*workload)->input.has("program");
}

ProgramScenario parse_program_scenario(const Input& input, Notes& notes) {
  program_scenario_fields().allow(input);
  const std::shared_ptr<const WorkloadFile> file = load_workload(input.at("workload"));
  if (file->input.has("layers")) file->input.fail("program", "does not go with `layers`; a workload has one of them");
  ProgramScenario job{.source = Source(input), .platform = scenario_platform(input), .workload = file->workload.name};
  job.units_by_site = job_units(input, job.platform, notes);
  const Input program = file->input.at("program");
  program_fields().allow(program);
  PhaseContext context{input, job, Formulas(job_names(job), program.find("constants").value_or(Input())), notes};
  job.program = parse_program(program, context);
  if (const auto prices = input.find("prices")) job.prices = price_fields().parse(*prices);
  return job;
}

}  // namespace epochcast::studies
