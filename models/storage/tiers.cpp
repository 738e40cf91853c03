#include "models/storage/tiers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

namespace epochcast::models {
namespace {

StorageTier tier_data_sheet(const StorageSpec& storage, Tier tier) {
  if (tier == Tier::kShared) return storage.shared;
  return (tier == Tier::kLocal ? storage.local : storage.burst_buffer).value_or(StorageTier{});
}

}  // namespace

TierLimits effective_limits(const Platform& platform, Tier tier, Access access, const Calibration& calibration,
                            Unmeasured unmeasured) {
  // A fit sees only the limit that binds. The priors are therefore low: a limit that is too low binds and is raised,
  // whereas one that is too high would stay hidden.
  constexpr double kDeliveredShare = 0.5;
  constexpr double kDataSheetSd = 0.7;
  constexpr double kTypicalSd = 2.5;
  const double none = kUnlimited.value();
  const std::string site =
      fmt::format("storage.{}.{}", platform.calibrated_as, kTierNames.at(static_cast<std::size_t>(tier)));
  const std::string direction = fmt::format("{}.{}", site, kAccessNames.at(static_cast<std::size_t>(access)));
  const auto limit = [&](const std::string& name, double stated, double typical) -> Traced {
    const bool on_sheet = std::isfinite(stated);
    const std::string parameter = on_sheet ? name : name + "_unstated";
    const double prior = on_sheet ? kDeliveredShare * stated : typical;
    if (std::isinf(prior) || (unmeasured == Unmeasured::kAsStated && !calibration.knows(parameter))) return stated;
    return prior * calibration.factor(parameter, on_sheet ? kDataSheetSd : kTypicalSd);
  };
  // A drive that one node owns is its own client limit.
  const StorageTier sheet = tier_data_sheet(platform.storage, tier);
  const bool local = tier == Tier::kLocal;
  const Bandwidth whole = access == Access::kRead ? sheet.read_bandwidth : sheet.write_bandwidth;
  return {.aggregate = Rate(limit(direction + ".aggregate", whole.value(), 3e9)),
          .client = Rate(limit(direction + ".client", sheet.client_bandwidth.value(), local ? none : 2.5e9)),
          .process = Rate(limit(direction + ".process", none, 1e9)),
          .requests = EventRate(limit(direction + ".requests", none, 5e4)),
          .metadata = EventRate(limit(site + ".metadata", sheet.metadata_rate.value(), 1e4)),
          .nodes_per_drive = local ? sheet.shared_by : 0};
}

PlanRef storage_plan(const TierLimits& limits, const StorageLoad& load) {
  const auto streams = static_cast<double>(load.streams_per_node);
  const auto sharers =
      static_cast<double>(limits.nodes_per_drive > 0 ? std::min(limits.nodes_per_drive, load.nodes) : load.nodes);
  Plan plan;
  Route route;
  const auto share_of = [&](std::string name, const Rate& limit, double users) {
    if (std::isfinite(limit.value()))
      route.push_back({plan.resource(std::move(name), limit * (load.traffic_share / users))});
  };
  share_of(limits.nodes_per_drive > 0 ? "local drive" : "file system", limits.aggregate, streams * sharers);
  share_of("file system client", limits.client, streams);
  share_of("I/O process", limits.process, 1);
  if (load.transfer > Bytes()) share_of("I/O requests", limits.requests * load.transfer, streams);
  plan.transfer({"data", "storage", ""}, load.bytes_per_node / streams, std::exchange(route, {}));

  // SimGrid moves only bytes, so an open is a nominal number of them.
  const Bytes open(1e6);
  share_of("file system metadata", limits.metadata * open, sharers);
  if (load.files_per_node > 0) plan.transfer({"opens", "storage", ""}, open * load.files_per_node, route);
  return share(std::move(plan));
}

}  // namespace epochcast::models
