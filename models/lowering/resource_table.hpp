#pragma once

#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/engine/plan.hpp"
#include "core/fold/joint_fold.hpp"
#include "models/lowering/task_cost.hpp"

namespace epochcast::models {

/// The one table of resources of a plan. Whatever stream a flow is in, a link or a pool is the same resource to it.
///
/// A table is either folded, with one flow for all ranks, or has every link and every copy of a pool.
class ResourceTable {
 public:
  struct LinksInStream {
    const LinkUse* links;
    Stream stream;
  };

  /// The plan and the machine must outlive it.
  ResourceTable(Plan& plan, const JobMachine& machine) : plan_(plan), machine_(machine) {}

  /// Says which kinds several streams use, before anything is routed.
  void share(ResourceKinds kinds) { shared_ = kinds; }

  /// Folds the shared links jointly. Call it once, with the links of every flow, before folded_route().
  void fold_links(std::span<const LinksInStream> uses);
  /// Of the one flow that stands for all of these.
  Route folded_route(const Flow& flow);
  /// Whether streams meet on links of this kind in a way that the fold only approximates.
  [[nodiscard]] bool shared_unevenly(std::size_t kind) const { return fold_ && fold_->uneven_kinds.contains(kind); }

  /// The route of each of these flows, rank by rank.
  std::vector<Route> every_route(const Flow& flow);
  /// Adds one link, of which the flow can drive `driven`. What it leaves is free for other streams.
  void add_link(Route& route, Site site, Link link, const Rate& driven, Stream stream);

  /// So many processors of a site, from the `first` on.
  Route processors(Site site, Count first, Count count);

 private:
  struct Fold {
    JointFold links;
    std::set<std::size_t> uneven_kinds;
  };

  ResourceId pool(const PoolUse& use, Count copy);
  ResourceId whole_link(Site site, Link link);

  Plan& plan_;
  const JobMachine& machine_;
  ResourceKinds shared_;
  std::shared_ptr<const Fold> fold_;
  std::vector<ResourceId> folded_links_;  ///< By the fold's own numbers.
  std::unordered_map<const LinkUse*, std::size_t> patterns_;
  std::unordered_map<std::uint64_t, ResourceId> resources_;  ///< By kind and index.
  std::map<std::tuple<Stream, double, std::uint64_t>, ResourceId> driven_links_;
};

/// A pattern's route, with the weights scaled so that its busiest link of each role has the flows of `use`.
Route scaled_route(const Route& route, std::span<const std::size_t> kinds, const LinkUse& use);

}  // namespace epochcast::models
