#include "models/parameters/resemblance.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/input/catalog.hpp"
#include "models/parameters/calibrated_runs.hpp"

namespace epochcast::models {

std::string kind_of_machine(const Platform& platform) {
  // A data sheet that names no transport for a fat tree nearly always means InfiniBand.
  const NetworkSpec& network = platform.network;
  const std::string_view unstated = network.topology == "fat-tree" ? "infiniband" : std::string_view(network.topology);
  return fmt::format("{} on {}", platform.node.device.calibrated_as,
                     !network.exists()           ? "no network"
                     : network.transport.empty() ? unstated
                                                 : network.transport);
}

bool is_users_own(const Platform& platform, const Calibration& calibration, std::string_view domain) {
  const OwnFit* fit = calibration.own_fit(domain);
  return fit != nullptr &&
         std::ranges::find(fit->machines, platform.calibrated_as, &OwnFit::Machine::name) != fit->machines.end();
}

std::string resembled_machine(const Platform& platform, const Calibration& calibration, std::string_view domain) {
  const OwnFit* fit = calibration.own_fit(domain);
  const std::string& name = platform.calibrated_as;
  if (fit == nullptr || catalog_text("platform", name) || catalog_text("testbed", name) ||
      is_users_own(platform, calibration, domain))
    return "";
  const std::string kind = kind_of_machine(platform);
  std::string resembled;
  for (const OwnFit::Machine& machine : fit->machines) {
    if (machine.kind == kind) resembled = machine.name;
  }
  if (resembled.empty()) return "";
  return has_calibrated_run(calibration.shared(), "platform", name) ? "" : resembled;
}

}  // namespace epochcast::models
