#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "core/fit/calibration.hpp"
#include "core/notes.hpp"
#include "models/collectives/collective_call.hpp"
#include "models/collectives/stages.hpp"

namespace epochcast::models {

/// How a library runs a call.
struct CollectiveChoice {
  std::string algorithm;  ///< "none" on a single rank.
  std::string protocol;   ///< Of a library that has several.
  std::shared_ptr<const Schedule> schedule;
  Router* router = nullptr;
  std::optional<Overheads> overheads;  ///< Nothing on a single rank, which has nothing to do.
  Bytes buffer, segment;
  FoldedCollective folded;
  Seconds doubt;  ///< See doubt_of_fold().

  [[nodiscard]] Costing costing() const { return {*schedule, *router, *overheads, buffer, segment}; }
};

/// A library on a job's ranks. It chooses an algorithm and a protocol for each call. One thread uses it at a time.
class Communicator {
 public:
  /// The platform, the library, the calibration and the notes must outlive it.
  Communicator(const Platform& platform, const JobLayout& layout, const Library& library,
               const Calibration& calibration, Notes& notes, const LibrarySetup& setup = {});
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  /// It lives as long as the communicator.
  const CollectiveChoice& choose(const CollectiveCall& call);
  /// What the call's algorithm needs and this job lacks, such as "a power of two of ranks". Empty if it can run.
  [[nodiscard]] std::string lacks(const CollectiveCall& call) const;

 private:
  [[nodiscard]] RankGroups groups_of(const CollectiveCall& call) const;
  [[nodiscard]] Team team_of(const CollectiveCall& call) const;
  [[nodiscard]] Count lanes_of(const Team& team) const;
  [[nodiscard]] std::string lacks(const Algorithm& algorithm, const Team& team, Bytes buffer) const;
  Router& router_of(const CollectiveCall& call);
  std::optional<CollectiveChoice> fastest(const std::vector<NamedAlgorithm>& candidates, const CollectiveCall& call,
                                          Team team);
  CollectiveChoice library_choice(const CollectiveCall& call, const Team& team);
  CollectiveChoice new_choice(const CollectiveCall& call);

  /// A router with the placement that it refers to.
  struct RoutedGroups {
    RoutedGroups(const Interconnect& network, Placement seen, RankGroups groups)
        : placement(std::move(seen)), router(network, placement, groups) {}

    Placement placement;
    Router router;
  };

  const Platform& platform_;
  const Library& library_;
  Interconnect network_;
  Placement placement_;
  LibraryEffects effects_;
  Count devices_per_thread_;
  Notes& notes_;
  std::map<std::pair<RankGroups, bool>, RoutedGroups> routers_;
  /// By the call, and then by the first rank of its groups.
  std::map<std::tuple<CollectiveOp, double, std::string, Count, Count, Count, Count, Count, Shape>,
           std::map<Count, CollectiveChoice>>
      choices_;
};

}  // namespace epochcast::models
