// The storage table: the bandwidth, or the file opens a second, that some nodes get from a tier together.

#include <algorithm>

#include "core/input/catalog.hpp"
#include "core/input/text.hpp"
#include "core/interval.hpp"
#include "models/storage/tiers.hpp"
#include "studies/tables/table_kind.hpp"

namespace epochcast::studies {
namespace {

constexpr double kStorageRowSd = 0.15;

/// Storage can be calibrated before the machine is described: a bare name, or none, has an empty data sheet.
Platform platform_of_storage_row(const Input& row) {
  const std::optional<Input> reference = row.find("platform");
  if (!reference) return {.calibrated_as = "unnamed"};
  if (reference->is_text() && reference->text().find_first_of("./") == std::string::npos) {
    const std::vector<std::string_view> known = catalog_names("platform");
    if (std::find(known.begin(), known.end(), lower_case(reference->text())) == known.end())
      return {.calibrated_as = reference->text()};
  }
  return load_platform(*reference);
}

StorageLoad load_of_storage_row(const Input& row, bool metadata) {
  constexpr Count kMostStreams = 1'000'000;
  // Rates do not depend on the amounts, which are large only so that whole bytes round well.
  constexpr double kBytesPerStream = 1e10;
  constexpr double kFilesPerNode = 1e4;
  StorageLoad load;
  load.nodes = row.at("nodes").count(1, kMostNodes);
  load.streams_per_node =
      row.count_or("processes_per_node", 1, 1, kMostStreams) * row.count_or("queue_depth", 1, 1, kMostStreams);
  load.bytes_per_node = Bytes(metadata ? 0 : kBytesPerStream * static_cast<double>(load.streams_per_node));
  load.files_per_node = metadata ? kFilesPerNode : 0;
  load.transfer = Bytes(static_cast<double>(row.count_or("transfer_bytes", 0)));
  load.traffic_share = row.number_or("traffic_share", 1);
  if (load.traffic_share > 1 || load.traffic_share < 1e-6) row.fail("traffic_share", "must lie between 1e-6 and 1");
  return load;
}

Json storage_result(const std::string& field, const Traced& rate, const Timeline& timeline,
                    const Calibration& calibration) {
  const double residual = calibration.residual_sd("storage", field, kStorageRowSd);
  Json result = {{field, rate.value()}, {"bottleneck", timeline.bottleneck()}, {"warnings", Json::array()}};
  result["intervals"][field] =
      ninety_percent_interval(rate.value(), calibration.variance(log(rate), "storage") + residual * residual);
  const auto is_guess = [&](const Traced::Slope& each) { return !calibration.knows(each.parameter->name); };
  if (std::any_of(rate.slopes().begin(), rate.slopes().end(), is_guess)) {
    result["warnings"].push_back(
        "the limit that binds was never measured: it is half the data sheet's, or else a guess");
  }
  return result;
}

Case parse_storage_row(const Input& row) {
  const Platform platform = platform_of_storage_row(row);
  const auto tier = row.has("tier") ? static_cast<Tier>(row.at("tier").choice(kTierNames)) : Tier::kShared;
  const std::size_t kind = row.at("access").choice({"read", "write", "open"});
  const bool metadata = kind == 2;
  const Access access = kind == 1 ? Access::kWrite : Access::kRead;
  const StorageLoad load = load_of_storage_row(row, metadata);
  const bool states_processes = row.has("processes_per_node");
  const std::string field = metadata ? "files_per_s" : "bandwidth_bytes_per_s";

  Case result{.row = row};
  if (const auto measured = row.find(field)) result.measured.push_back({field, measured->number(), kStorageRowSd});
  result.groups = {{"platform", platform.calibrated_as},
                   {"tier", std::string(kTierNames.at(static_cast<std::size_t>(tier)))},
                   {"access", metadata ? "open" : std::string(kAccessNames.at(kind))}};
  result.predict = [=](const Calibration& calibration, bool report) -> Pending {
    TierLimits limits = effective_limits(platform, tier, access, calibration, Unmeasured::kPrior);
    if (!states_processes) limits.process = kUnlimited;
    const double amount =
        static_cast<double>(load.nodes) * (metadata ? load.files_per_node : load.bytes_per_node.value());
    return {
        {storage_plan(limits, load)}, [=](std::span<const Timeline> timelines) {
          const Traced rate = amount / timelines.front().makespan.amount();
          return Answer{{{field, rate}}, report ? storage_result(field, rate, timelines.front(), calibration) : Json()};
        }};
  };
  return result;
}

/// Each tier of each platform without its largest node count. Reads and writes are scored apart, as caches help reads.
std::vector<Fold> storage_folds(std::span<const Case> cases) {
  std::map<std::map<std::string, std::string>, std::map<Count, std::vector<std::size_t>>> series;
  for (std::size_t i = 0; i < cases.size(); ++i) series[cases[i].groups][cases[i].row.at("nodes").count()].push_back(i);
  std::vector<Fold> folds;
  for (const auto& [groups, by_nodes] : series) {
    const std::vector<std::size_t>& largest = by_nodes.rbegin()->second;
    if (by_nodes.size() > 1) folds.push_back({"largest node count, " + groups.at("access"), largest, largest});
  }
  return folds;
}

}  // namespace

TableKind storage_table() {
  return {"storage", "storage", [](const Input& row) { return row.has("access") && !row.has("workload"); },
          parse_storage_row, storage_folds};
}

}  // namespace epochcast::studies
