#include "models/program/program_job.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/input/text.hpp"
#include "models/collectives/library.hpp"

namespace epochcast::models {

ProgramJob::ProgramJob(Input scenario, const Platform& platform, const Calibration& calibration, bool exhaustive,
                       std::uint64_t seed, Notes& notes)
    : scenario_(std::move(scenario)),
      platform_(platform),
      calibration_(calibration),
      exhaustive_(exhaustive),
      seed_(seed),
      notes_(notes) {
  const Count nodes = stated_nodes();
  const Count devices =
      scenario_.count_or("devices", nodes * platform.node.devices, nodes, nodes * platform.node.devices);
  if (!scenario_.has("devices"))
    notes.defaulted("devices", fmt::format("{}: {} in a node", devices, platform.node.devices));
  // The nodes that hold accelerators are taken first.
  const Count held =
      platform.accelerators ? std::min(nodes * platform.accelerators_per_node, platform.accelerators->nodes) : 0;
  if (held == 0 && scenario_.has("accelerators"))
    scenario_.fail("accelerators", platform.name + " has no node.accelerator");
  if (held > 0 && !scenario_.has("accelerators"))
    notes.defaulted("accelerators", fmt::format("{}: all on those nodes", held));
  units_ = {devices, nodes, scenario_.count_or("accelerators", held, 1, held)};
}

Count ProgramJob::stated_nodes() const {
  const auto enough_for = [&](std::string_view key, Count per_node) {
    return per_node == 0 ? 1 : (scenario_.count_or(key, 1) + per_node - 1) / per_node;
  };
  const Count nodes =
      scenario_.count_or("nodes", std::max(enough_for("devices", platform_.node.devices),
                                           enough_for("accelerators", platform_.accelerators_per_node)));
  if (nodes > platform_.nodes) {
    scenario_.fail("nodes", fmt::format("{} is more than the {} that {} has; to enlarge it, set platform.nodes", nodes,
                                        platform_.nodes, platform_.name));
  }
  if (!scenario_.has("nodes")) notes_.defaulted("nodes", fmt::format("{}: the fewest that hold the job", nodes));
  return nodes;
}

Site ProgramJob::site(const Input& name) const {
  const std::string text = name.text();
  const auto* found = std::find(kSiteNames.begin(), kSiteNames.end(), text);
  if (found == kSiteNames.end())
    name.fail(fmt::format("{} is not a resource; {}", quoted(text), suggest(text, kSiteNames)));
  const auto site = static_cast<Site>(found - kSiteNames.begin());
  if (units(site) == 0) name.fail(platform_.name + " has no node.accelerator");
  return site;
}

Formulas::Names ProgramJob::names() const {
  const auto number = [&](Site site) { return Amount{static_cast<double>(units(site))}; };
  return {{"nodes", number(Site::kHost)},
          {"devices", number(Site::kDevice)},
          {"accelerators", number(Site::kAccelerator)},
          {"device_memory", {platform_.node.device.memory.value(), Bytes::dimension}}};
}

Communicator& ProgramJob::communicator(Site site, std::string library) {
  const bool own_network = site == Site::kAccelerator;
  if (library.empty() && !own_network) library = scenario_.text_or("library", "");
  if (library.empty()) {
    library = usual_library(machine(site));
    if (site == Site::kHost && !find_library(library).ideal && !find_library(library).host_buffers &&
        platform_.node.device.kind != "cpu") {
      library = "openmpi";
    }
  }
  if (const auto found = communicators_.find({site, library}); found != communicators_.end()) return found->second;
  JobLayout layout{.nodes = units(own_network ? site : Site::kHost), .ranks = units(site), .seed = seed_};
  if (!own_network) {
    if (const auto stated = scenario_.find("placement"))
      layout.placement = kPlacementNames[stated->choice(kPlacementNames)];
    if (const auto shape = scenario_.find("shape")) layout.shape = parse_shape(*shape);
  }
  return communicators_.try_emplace({site, library}, machine(site), layout, library, calibration_, exhaustive_, notes_)
      .first->second;
}

}  // namespace epochcast::models
