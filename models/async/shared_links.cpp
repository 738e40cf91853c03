#include "models/async/shared_links.hpp"

#include <algorithm>
#include <cmath>

#include "core/fold/joint_fold.hpp"
#include "core/parallel.hpp"
#include "models/lowering/resource_table.hpp"

namespace epochcast::models {
namespace {

constexpr Count kMostReadGroups = 64;
constexpr Count kMostRoutes = 20'000'000;

/// The roles of the fold: those of links, and then the tier and one node's client.
constexpr std::size_t kTierRole = kLinkRoles, kClientRole = kTierRole + 1, kRoles = kClientRole + 1;

class AsyncRouter {
 public:
  AsyncRouter(JobMachine& machine, bool exhaustive)
      : machine_(machine),
        network_(machine.interconnect(Site::kHost)),
        layout_(machine.layout()),
        per_node_((layout_.ranks + layout_.nodes - 1) / layout_.nodes),
        instances_(std::clamp<Count>(kMostRoutes / (layout_.ranks * std::max<Count>(1, machine.servers())), 1,
                                     machine.instances())),
        exhaustive_(exhaustive) {
    capacities_.fill(kUnlimited);
    for (std::size_t role = 0; role < kLinkRoles; ++role)
      capacities_[role] = network_.capacity(static_cast<LinkRole>(role));
  }

  AsyncNetwork route(const AsyncTraffic& traffic) && {
    if (machine_.servers() > 0) list_servers();
    const std::size_t server_patterns = routes_.size();
    if (traffic.read != nullptr) list_reads(*traffic.read);
    const std::vector<Leg> legs = traffic.allreduce != nullptr
                                      ? legs_of(*traffic.allreduce, machine_, ResourceKinds::links(), Detail::kFolded)
                                      : std::vector<Leg>();
    const std::vector<const Flow*> flows = list_allreduce(legs);

    JointFold fold = folder_.fold();
    for (const std::size_t role : fold.roles) links_.capacities.push_back(capacities_[role]);
    find_busiest(fold, server_patterns);
    for (std::size_t pattern = 0; pattern < routes_.size(); ++pattern)
      *routes_[pattern] = std::move(fold.routes[pattern]);
    for (std::size_t i = 0; i < flows.size(); ++i) {
      Route& route = links_.allreduce[i].route;
      if (flows[i]->links) route = scaled_route(route, fold.roles, *flows[i]->links);
      for (const PoolUse& ceiling : flows[i]->pools) {
        route.push_back({static_cast<ResourceId>(links_.capacities.size())});
        links_.capacities.push_back(ceiling.capacity.plain());
      }
    }
    divide_weights();
    return std::move(result_);
  }

 private:
  void add(std::size_t role, Count index) {
    if (capacities_[role] < kUnlimited) folder_.add(role, index);
  }
  void add(const Path& path) {
    for (const Link link : path.links) add(static_cast<std::size_t>(link.role), link.index);
  }
  /// `route` gets the pattern once all are folded, so it must not move until then.
  void end_pattern(Route& route) {
    folder_.end_pattern();
    routes_.push_back(&route);
  }

  Endpoint worker(Count instance, Count index) {
    const Count slot = index % per_node_;
    return {machine_.nodes()[instance * layout_.nodes + index / per_node_], slot % machine_.platform().node.devices,
            slot};
  }

  /// The flows between a worker and these of its shards. Returns the longest latency.
  Seconds add_shards(Count index, Count first, Count count, Direction direction) {
    Seconds latency;
    for (Count instance = 0; instance < instances_; ++instance) {
      const Endpoint from = worker(instance, index);
      const Count servers = machine_.ranks(Site::kHost) + instance * machine_.servers();
      for (const Count node : std::span(machine_.nodes()).subspan(servers + first, count)) {
        // A server answers on the worker's own rail.
        const Endpoint server{node, from.device, from.slot};
        direction == Direction::kOut ? network_.route(from, server, path_) : network_.route(server, from, path_);
        latency = std::max(latency, network_.latency(path_.hops));
        add(path_);
      }
    }
    return latency;
  }

  void list_servers() {
    const Count servers = machine_.servers(), in_flow = exhaustive_ ? 1 : servers;
    links_.window = servers * std::max<Count>({2, per_node_, machine_.platform().node.nics});
    links_.workers.resize(layout_.ranks);
    for (Count w = 0; w < layout_.ranks; ++w) {
      check_interrupt();
      SharedLinks::ServerFlows& flows = links_.workers[w];
      for (const Direction direction : {Direction::kOut, Direction::kIn}) {
        std::vector<Route>& routes = direction == Direction::kOut ? flows.push : flows.pull;
        routes.resize(servers / in_flow);
        for (Count flow = 0; flow < std::ssize(routes); ++flow) {
          flows.latency = std::max(flows.latency, add_shards(w, flow * in_flow, in_flow, direction));
          end_pattern(routes[flow]);
        }
      }
      result_.server_latency = std::max(result_.server_latency, flows.latency);
    }
  }

  void list_reads(const work::FileAccess& read) {
    const Count per_drive = read.limits.nodes_per_drive;
    // Instances that are not routed take their share of a shared tier.
    const double share = per_drive > 0 ? 1 : static_cast<double>(instances_) / static_cast<double>(layout_.instances);
    capacities_[kTierRole] = read.limits.aggregate.plain() * share;
    capacities_[kClientRole] = read.limits.client.plain();
    const Count group = links_.workers_per_read =
        exhaustive_ ? 1 : (layout_.ranks + kMostReadGroups - 1) / kMostReadGroups;
    links_.reads.assign((layout_.ranks + group - 1) / group, {read.bytes.plain() / per_node_});
    for (Count w = 0; w < layout_.ranks; ++w) {
      for (Count instance = 0; instance < instances_; ++instance) {
        const Endpoint reader = worker(instance, w);
        const Count host = instance * layout_.nodes + w / per_node_;
        network_.route_to_storage(network_.port(reader), Direction::kIn, per_drive > 0, path_);
        add(path_);
        add(kTierRole, per_drive > 0 ? host / per_drive : 0);
        add(kClientRole, host);
      }
      if ((w + 1) % group == 0 || w + 1 == layout_.ranks) end_pattern(links_.reads[w / group].route);
    }
  }

  std::vector<const Flow*> list_allreduce(const std::vector<Leg>& legs) {
    std::vector<const Flow*> flows;
    for (const Leg& leg : legs) {
      for (const Wait& wait : leg.waits) result_.allreduce_waits += wait.time.plain();
      for (const Flow& flow : leg.flows) flows.push_back(&flow);
    }
    links_.allreduce.resize(flows.size());
    for (std::size_t i = 0; i < flows.size(); ++i) {
      links_.allreduce[i].bytes = flows[i]->bytes.plain();
      if (flows[i]->links) flows[i]->links->pattern.routes([&](const Path& path) { add(path); });
      end_pattern(links_.allreduce[i].route);
    }
    return flows;
  }

  void find_busiest(const JointFold& fold, std::size_t server_patterns) {
    std::vector<double> loads(fold.roles.size());
    for (const Route& route : std::span(fold.routes).first(server_patterns)) {
      for (const auto& [resource, weight] : route) loads[resource] += weight;
    }
    for (std::size_t r = 0; r < loads.size(); ++r) {
      const Seconds time = Bytes(loads[r]) / links_.capacities[r];
      const Limit limit = limit_of(static_cast<LinkRole>(fold.roles[r]));
      if (loads[r] == 0 || time < result_.busiest_time || (time == result_.busiest_time && limit > result_.busiest))
        continue;
      result_.busiest_time = time;
      result_.busiest = limit;
    }
  }

  void divide_weights() {
    std::vector<CommonWeight> common(links_.capacities.size());
    for (const Route* route : routes_) {
      for (const auto& [resource, weight] : *route) common[resource].add(weight);
    }
    for (std::size_t r = 0; r < common.size(); ++r)
      links_.capacities[r] = links_.capacities[r] / std::max(1U, common[r].factor());
    for (Route* route : routes_) {
      for (auto& [resource, weight] : *route) weight = common[resource].divide(weight);
    }
  }

  JobMachine& machine_;
  const Interconnect& network_;
  const JobLayout& layout_;
  Count per_node_, instances_;
  bool exhaustive_;
  std::array<Bandwidth, kRoles> capacities_;
  JointFolder folder_{kRoles};
  std::vector<Route*> routes_;  ///< By pattern.
  Path path_;
  AsyncNetwork result_;
  SharedLinks& links_ = result_.links;
};

}  // namespace

AsyncNetwork async_network(JobMachine& machine, const AsyncTraffic& traffic, bool exhaustive) {
  return AsyncRouter(machine, exhaustive).route(traffic);
}

}  // namespace epochcast::models
