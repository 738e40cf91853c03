#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/collectives/communicator.hpp"
#include "models/graph/site.hpp"

namespace epochcast::models {

/// What a job takes of a machine.
struct Allocation {
  JobLayout devices;
  Count accelerators = 0;  ///< They lie in order on their own network.
  Count servers = 0;       ///< Further nodes for each instance, placed after the nodes of all.
  LibrarySetup library;
};

/// A job's ranks on a machine: where each class of them runs, and the routes of their traffic.
///
/// Ranks are counted over the instances that can meet on a link, instance by instance. One thread uses it at a time.
class JobMachine {
 public:
  /// The platform, the calibration and the notes must outlive it. It must outlive the patterns that it gives.
  JobMachine(const Platform& platform, Allocation allocation, const Calibration& calibration, Notes& notes);
  JobMachine(const JobMachine&) = delete;
  JobMachine& operator=(const JobMachine&) = delete;

  [[nodiscard]] const Platform& platform() const { return platform_; }
  [[nodiscard]] Notes& notes() const { return notes_; }
  /// With the shape and the ranks per node that were taken.
  [[nodiscard]] const JobLayout& layout() const { return placement_.layout(); }
  [[nodiscard]] Count servers() const { return allocation_.servers; }
  /// See Placement::instances().
  [[nodiscard]] Count instances() const { return placement_.instances(); }

  /// Of a part of the job, only the first instance's ranks are counted. They stand for the others'.
  [[nodiscard]] Count ranks(Site site, RankRange part = {}) const;
  /// The host rank of the node that a rank is on.
  [[nodiscard]] Count host_of(Site site, Count rank) const;
  /// The links that a class's own messages cross. Devices and hosts have the same.
  [[nodiscard]] const Interconnect& interconnect(Site site) const;

  Communicator& communicator(Site site, const Library& library);

  /// The machine's node of each host rank, and after them of each server.
  const std::vector<Count>& nodes();

  // Each pattern lists the routes of one rank after another.

  /// For each of the first `hosts`, one on each rail. See Interconnect::route_to_storage().
  TrafficPattern storage_traffic(Count hosts, Direction direction, bool beside);
  /// For each device, one.
  TrafficPattern host_traffic(Direction direction);
  /// For each host, one for each server of its instance.
  TrafficPattern server_traffic(Direction direction);
  /// For each host that has a next instance, one on each rail. On a torus, where each instance has a box of its own,
  /// they all cross one link to the next box.
  TrafficPattern relay_traffic();

 private:
  [[nodiscard]] std::string key(const std::string& pattern) const;

  const Platform& platform_;
  Allocation allocation_;
  const Calibration& calibration_;
  Notes& notes_;
  Placement placement_;
  Interconnect between_hosts_;
  std::optional<Interconnect> between_accelerators_;
  std::map<std::pair<Site, const Library*>, Communicator> communicators_;
  std::vector<Count> nodes_;  ///< Listed only once a route is needed.
};

}  // namespace epochcast::models
