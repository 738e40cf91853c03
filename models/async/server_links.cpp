#include "models/async/server_links.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "core/distributions/distribution.hpp"
#include "core/parallel.hpp"

namespace epochcast::models {
namespace {

/// Numbers the links as routes meet them, and keeps what folding needs to know of each.
class LinkCensus {
 public:
  struct Entry {
    LinkRole role;
    std::size_t signature;     ///< Equal for links of one role that carry the same flows with the same weights.
    std::uint32_t common = 0;  ///< The greatest common divisor of its weights.
    double load = 0;
    std::uint32_t in_route = 0;  ///< Its place in the route that is being built, from 1.
  };

  void add(const Path& path, Route& route) {
    for (const Link link : path.links) {
      const auto role = static_cast<std::size_t>(link.role);
      const auto [found, fresh] = numbers_.try_emplace(link.index * kLinkRoleNames.size() + role, entries.size());
      if (fresh) entries.push_back({link.role, role});
      Entry& entry = entries[found->second];
      if (entry.in_route == 0) {
        route.push_back({found->second, 0});
        entry.in_route = route.size();
      }
      ++route[entry.in_route - 1].weight;
    }
  }

  void close(const Route& route) {
    ++routes_;
    for (const Use use : route) {
      Entry& entry = entries[use.resource];
      entry.in_route = 0;
      entry.load += use.weight;
      entry.common = std::gcd(entry.common, use.weight);
      entry.signature = Generator(entry.signature, routes_ << 32U | use.weight)();  // As a 64-bit hash.
    }
  }

  std::vector<Entry> entries;

 private:
  std::unordered_map<Count, ResourceId> numbers_;
  std::uint64_t routes_ = 0;
};

/// Keeps one link of each class. SimGrid lists a link once for each unit of weight, so common factors go into the
/// capacity.
void renumber(const LinkCensus& census, const Interconnect& network, bool exhaustive, ServerLinks& links) {
  constexpr ResourceId kDropped = -1;
  std::vector<ResourceId> numbers(census.entries.size(), kDropped);
  std::unordered_set<std::size_t> classes;
  for (std::size_t l = 0; l < numbers.size(); ++l) {
    const LinkCensus::Entry& entry = census.entries[l];
    const Bandwidth capacity = network.capacity(entry.role);
    if (!std::isfinite(capacity.value()) || !(exhaustive || classes.insert(entry.signature).second)) continue;
    numbers[l] = links.capacities.size();
    links.capacities.push_back(capacity / entry.common);
  }
  for (ServerLinks::Flows& flows : links.workers) {
    for (std::vector<Route>* routes : {&flows.push, &flows.pull}) {
      for (Route& route : *routes) {
        Route kept;
        for (const Use use : route) {
          if (numbers[use.resource] == kDropped) continue;
          kept.push_back({numbers[use.resource], use.weight / census.entries[use.resource].common});
        }
        route = std::move(kept);
      }
    }
  }
}

}  // namespace

ServerNetwork server_network(const Platform& platform, const JobLayout& layout, Count servers, bool exhaustive) {
  const Count per_node = (layout.ranks + layout.nodes - 1) / layout.nodes;
  const Count nodes = layout.nodes + servers;
  const std::vector<Endpoint> places =
      Placement(platform, {.nodes = nodes, .ranks = nodes, .placement = layout.placement, .seed = layout.seed})
          .endpoints();
  const Interconnect network(platform, true);
  ServerNetwork result;
  result.links.window = servers * std::max<Count>({2, per_node, platform.node.nics});
  LinkCensus census;
  Path path;
  for (Count w = 0; w < layout.ranks; ++w) {
    check_interrupt();
    const Count slot = w % per_node;
    const Endpoint worker{places[w / per_node].node, slot % platform.node.devices, slot};
    ServerLinks::Flows& flows = result.links.workers.emplace_back();
    for (const bool pushing : {true, false}) {
      std::vector<Route>& routes = pushing ? flows.push : flows.pull;
      for (Count s = 0; s < servers; ++s) {
        // A server answers on the worker's own rail.
        const Endpoint server{places[layout.nodes + s].node, worker.device, slot};
        network.route(pushing ? worker : server, pushing ? server : worker, path);
        flows.latency = std::max(flows.latency, network.latency(path.hops));
        if (exhaustive || s == 0) routes.emplace_back();
        census.add(path, routes.back());
        if (exhaustive || s == servers - 1) census.close(routes.back());
      }
    }
    result.latency = std::max(result.latency, flows.latency);
  }
  LinkRole busiest = LinkRole::kNic;
  for (const LinkCensus::Entry& entry : census.entries) {
    const Seconds time = Bytes(entry.load) / network.capacity(entry.role);
    if (time < result.busiest_time || (time == result.busiest_time && entry.role > busiest)) continue;
    result.busiest_time = time;
    busiest = entry.role;
  }
  result.busiest = kLinkRoleNames[static_cast<std::size_t>(busiest)];
  renumber(census, network, exhaustive, result.links);
  return result;
}

}  // namespace epochcast::models
