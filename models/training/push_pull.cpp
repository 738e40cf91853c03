#include "models/training/push_pull.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace epochcast::models {
namespace {

constexpr Count kMostServerRoutes = 20'000'000;
constexpr Count kMostExhaustiveServerRoutes = 100'000;
constexpr double kMostPartitions = 1024;

}  // namespace

ServerNetwork job_servers(const StepContext& context, Count ranks, bool exhaustive) {
  const Scenario& scenario = context.scenario;
  const Count nodes = scenario.layout.training_nodes();
  const Count servers = scenario.sync.server_nodes(nodes);
  const Count needed = (scenario.layout.nodes + servers) * scenario.layout.instances;
  if (needed > scenario.platform.nodes) {
    scenario.sync.source.fail("servers",
                              fmt::format("they are further nodes, so the job needs {}, but {} has {}; to enlarge "
                                          "it, set platform.nodes",
                                          needed, scenario.platform.name, scenario.platform.nodes));
  }
  if (const Count most = exhaustive ? kMostExhaustiveServerRoutes : kMostServerRoutes; ranks * servers > most) {
    scenario.sync.source.fail("servers", fmt::format("{} servers times {} workers is more than the limit of {}{}",
                                                     servers, ranks, most, exhaustive ? " for --exhaustive" : ""));
  }
  const JobLayout layout{.nodes = nodes,
                         .ranks = ranks,
                         .placement = context.communicator.layout().placement,
                         .seed = context.options.seed};
  return server_network(scenario.platform, layout, servers, exhaustive);
}

PushPull::PushPull(const StepContext& context)
    : context_(context), servers_(context.scenario.sync.server_nodes(context.scenario.layout.training_nodes())) {
  if (const Layout& layout = context.scenario.layout; layout.ranks() % layout.ranks_per_node() != 0) {
    context.scenario.source.fail("devices", "push-pull needs the same number of training devices on every node");
  }
  const RunTerms terms(context.scenario, context.calibration);
  node_slowdown_ = 1 + terms.overhead(run_term::kPushPullInNode);

  // So many partitions fill the pipeline as well as more would.
  partition_ = std::max(context.scenario.sync.partition, context.device.gradient() / kMostPartitions);
  if (servers_ == 0) return;
  const Count nodes = context.scenario.layout.training_nodes();
  network_ = job_servers(context, nodes, false);
  const Duration hosts = Bytes(std::max(nodes, servers_)) * terms.overhead(run_term::kPushPullTransport);
  shard_rate_ = Bytes(1) / (network_.busiest_time + hosts);
}

Plan::After PushPull::add(Plan& plan, Bytes bytes, const Plan::After& ready) {
  const Layout& layout = context_.scenario.layout;
  const auto pieces = static_cast<int>(std::ceil(bytes / partition_));
  const Bytes piece = bytes / pieces;
  Plan::After before;
  const auto stage = [&](std::size_t s, const auto& activity) {
    before.insert(before.end(), stages_[s].begin(), stages_[s].end());
    before = stages_[s] = {activity()};
  };
  const auto in_node = [&](std::size_t s, const char* name, CollectiveOp op) {
    if (layout.ranks_per_node() == 1) return;
    const PlanRef collective = context_.communicator.plan({op, piece, "default", {layout.ranks_per_node()}}).plan;
    stage(s, [&] { return plan.call({name, "communication"}, collective, node_slowdown_, before); });
  };
  // Equal flows that start together end when the busiest link has carried them (core/fold/link_loads.hpp).
  const auto over_network = [&](std::size_t s, const char* name) {
    if (servers_ == 0) return;
    const Route link{{plan.resource(network_.busiest, shard_rate_)}};
    stage(s, [&] {
      return plan.transfer({name, "communication", "network latency"}, piece / servers_, link, network_.latency,
                           before);
    });
  };
  for (int p = 0; p < pieces; ++p) {
    before = ready;
    in_node(0, "sum in the node", CollectiveOp::kReduceScatter);
    over_network(1, "push");
    over_network(2, "pull");
    in_node(3, "share in the node", CollectiveOp::kAllgather);
  }
  return before;
}

}  // namespace epochcast::models
