#include "models/storage/tiers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "models/parameters/storage.hpp"

namespace epochcast::models {
namespace {

StorageTier tier_data_sheet(const StorageSpec& storage, Tier tier) {
  if (tier == Tier::kShared) return storage.shared;
  return (tier == Tier::kLocal ? storage.local : storage.burst_buffer).value_or(StorageTier{});
}

}  // namespace

TierLimits effective_limits(const Platform& platform, Tier tier, Access access, const Calibration& calibration,
                            Unmeasured unmeasured) {
  const double none = kUnlimited.value();
  const std::string site =
      fmt::format("storage.{}.{}", platform.calibrated_as, kTierNames.at(static_cast<std::size_t>(tier)));
  const std::string direction = fmt::format("{}.{}", site, kAccessNames.at(static_cast<std::size_t>(access)));
  // The term multiplies `base`, and `stated` holds where nothing has measured it.
  const auto fitted = [&](const std::string& stem, const TermDefinition& term, double base, double stated) {
    const std::string parameter = fmt::format("{}.{}", stem, term.name);
    if (unmeasured == Unmeasured::kAsStated && !calibration.knows(parameter)) return Traced(stated);
    return base * term.amount(calibration.effect(parameter, term.spreads.machine));
  };
  const auto limit = [&](const std::string& stem, double stated, const Term<>& share, const TermDefinition& typical) {
    return std::isfinite(stated) ? fitted(stem, share, stated, stated) : fitted(stem, typical, 1, none);
  };
  // A drive that one node owns is its own client limit.
  const StorageTier sheet = tier_data_sheet(platform.storage, tier);
  const bool local = tier == Tier::kLocal;
  const Bandwidth whole = access == Access::kRead ? sheet.read_bandwidth : sheet.write_bandwidth;
  const double client = sheet.client_bandwidth.value();
  using namespace storage_term;
  return {.aggregate = Rate(limit(direction, whole.value(), kAggregate, kUnstatedAggregate)),
          .client = Rate(local && std::isinf(client) ? none : limit(direction, client, kClient, kUnstatedClient)),
          .process = Rate(fitted(direction, kProcess, 1, none)),
          .requests = EventRate(fitted(direction, kRequests, 1, none)),
          .metadata = EventRate(limit(site, sheet.metadata_rate.value(), kMetadata, kUnstatedMetadata)),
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
