#include "models/run/data_plans.hpp"

#include <algorithm>
#include <cmath>

#include "models/storage/tiers.hpp"

namespace epochcast::models {
namespace {

/// The stages that one node's data passes.
class DataFlow {
 public:
  DataFlow(const Scenario& scenario, const RunTerms& terms, const Term<>& reading, Label label)
      : scenario_(scenario), terms_(terms), reading_(reading), label_(std::move(label)) {}

  /// A stage that `sharers` nodes use, and that moves `bytes` for each of them.
  void stage(std::string name, const Rate& capacity, const Volume& bytes, Count sharers = 1) {
    if (bytes.value() <= 0 || std::isinf(capacity.value())) return;
    alone_.push_back(bytes * sharers / capacity);
    // The flow has one byte, so each stage's capacity is in flows a second.
    route_.push_back(
        {plan_.resource(std::move(name), capacity * (Bytes(1) / bytes)), static_cast<std::uint32_t>(sharers)});
  }

  void tier(Tier tier, Access access, const Volume& bytes, double files, Count nodes) {
    const TierLimits limits = effective_limits(scenario_.platform, tier, access, terms_.calibration());
    const bool local = tier == Tier::kLocal;
    const std::string name = local ? "local SSD" : tier == Tier::kShared ? "shared file system" : "burst buffer";
    const Count sharers = local ? std::min(nodes, limits.nodes_per_drive) : nodes;
    const Traced pattern = local ? 1 : terms_.value(reading_);
    stage(name, limits.aggregate * pattern * terms_.value(local ? run_term::kLocalTier : run_term::kSharedTier), bytes,
          sharers);
    stage(name + " client",
          limits.client * pattern * terms_.value(local ? run_term::kLocalTier : run_term::kStorageClient), bytes);
    stage(name + " metadata", limits.metadata * Bytes(1), Bytes(files), sharers);
  }

  PlanRef finish(const Duration& set_up = {}) && {
    const Traced stalls =
        alone_.empty() ? 1 : pipelined(alone_, terms_.ideal()) / *std::max_element(alone_.begin(), alone_.end());
    plan_.transfer(std::move(label_), Bytes(1) * stalls, std::move(route_), set_up);
    return share(std::move(plan_));
  }

 private:
  const Scenario& scenario_;
  const RunTerms& terms_;
  const Term<>& reading_;
  Label label_;
  Plan plan_;
  Route route_;
  std::vector<Duration> alone_;  ///< What each stage would take by itself.
};

PlanRef plan_staging(const Scenario& scenario, const DataSpec& data, const RunTerms& terms) {
  DataFlow flow(scenario, terms, run_term::kBulkReads, {"staging", "staging", "staging set-up"});
  if (!data.copied()) return std::move(flow).finish();
  const Layout& layout = scenario.layout;
  const Count all_nodes = layout.nodes * layout.instances;
  const bool whole = data.samples_per_node >= static_cast<double>(scenario.train_samples) && layout.nodes > 1;
  const Volume written =
      data.samples_per_node * data.stored_sample() * (whole ? terms.value(run_term::kReplicaSize) : 1);
  const bool unpacked = scenario.stack.stages_archives && !data.compressed;
  const Volume read = unpacked ? written / data.compression_ratio : written;
  const double files = data.samples_per_node / data.samples_per_file;

  flow.tier(Tier::kShared, Access::kRead, read, scenario.stack.stages_archives ? 0 : files,
            data.broadcast ? layout.nodes : all_nodes);
  // A pipelined chain through the instances: each node receives its share once, and sends it on once.
  if (data.broadcast && layout.instances > 1)
    flow.stage("broadcast link", scenario.platform.network.link_bandwidth, read);
  if (data.staging != Staging::kRam) {
    flow.tier(data.staging == Staging::kLocalSsd ? Tier::kLocal : Tier::kBurstBuffer, Access::kWrite, written, files,
              all_nodes);
  }
  if (!terms.ideal()) {
    // Staging code runs a process or a few for each device.
    flow.stage("staging software", layout.ranks_per_node() * terms.value(run_term::kStager), written);
  }
  return std::move(flow).finish(terms.overhead(run_term::kStagingSetUp));
}

/// One zlib stream for each device.
Rate decoding_rate(const RunTerms& terms) { return terms.value(run_term::kDecoder); }

/// For one device. It goes as a fitted power of the host cores that the device has to itself.
Rate loader_rate(const Node& node, const RunTerms& terms) {
  constexpr double kUsualCores = 12;
  const double cores =
      node.cores > 0 ? static_cast<double>(node.cores) / static_cast<double>(node.devices) : kUsualCores;
  return terms.value(run_term::kLoader) * pow(Traced(cores / kUsualCores), terms.value(run_term::kPerCore));
}

PlanRef plan_batch(const Scenario& scenario, const DataSpec& data, const RunTerms& terms, double cached_share) {
  const Layout& layout = scenario.layout;
  const Node& node = scenario.platform.node;
  const Count nodes = layout.training_nodes() * layout.instances;
  const auto samples = static_cast<double>(layout.local_batch * layout.ranks_per_node());
  DataFlow flow(scenario, terms, run_term::kRandomReads, {"load a batch", "input"});
  const auto read = [&](Tier tier, double share) {
    flow.tier(tier, Access::kRead, share * samples * data.stored_sample(), share * samples / data.samples_per_file,
              nodes);
  };
  if (data.staging == Staging::kNone) read(Tier::kShared, 1);
  if (data.cached()) read(Tier::kShared, 1 - cached_share);
  if (data.staging == Staging::kLocalSsd) read(Tier::kLocal, 1 - cached_share);
  if (data.staging == Staging::kBurstBuffer) read(Tier::kBurstBuffer, 1);

  const Bytes per_device =
      layout.local_batch * data.sample * (data.staging == Staging::kGpuCache ? 1 - cached_share : 1);
  if (node.device.kind != "cpu") {
    flow.stage("host to device link", node.host_bandwidth, per_device);
    if (data.compressed && !terms.ideal()) flow.stage("decoding", decoding_rate(terms), per_device);
  }
  if (!terms.ideal()) flow.stage("data loader", loader_rate(node, terms), per_device);
  return std::move(flow).finish();
}

}  // namespace

Duration pipelined(const std::vector<Duration>& stages, bool ideal) {
  constexpr double kNorm = 4;
  const Duration& slowest = *std::max_element(stages.begin(), stages.end());
  if (ideal || slowest.value() == 0) return slowest;
  Traced sum;
  for (const Duration& stage : stages) sum += pow(stage / slowest, kNorm);
  return slowest * pow(sum, 1 / kNorm);
}

DataPlans plan_data(const Scenario& scenario, const DataSpec& data, const RunTerms& terms) {
  DataPlans plans{plan_staging(scenario, data, terms), plan_batch(scenario, data, terms, data.cached_share)};
  plans.cold_batch = data.cached() ? plan_batch(scenario, data, terms, 0) : plans.batch;
  if (data.compressed && !terms.ideal() && scenario.platform.node.device.kind == "cpu") {
    plans.decoding = scenario.layout.local_batch * data.sample / decoding_rate(terms);
  }
  return plans;
}

}  // namespace epochcast::models
