#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "models/collectives/communicator.hpp"
#include "models/program/formula.hpp"

namespace epochcast::models {

/// What a phase runs on.
enum class Site : std::uint8_t { kDevice, kHost, kAccelerator };
inline constexpr std::array<std::string_view, 3> kSiteNames{"device", "host", "accelerator"};
inline std::string name_of(Site site) { return std::string(kSiteNames[static_cast<std::size_t>(site)]); }

/// The part of a machine that a program has.
class ProgramJob {
 public:
  /// Reads the scenario's `nodes`, `devices`, `accelerators`, `library`, `placement` and `shape`.
  /// The platform, the calibration and the notes must outlive it.
  ProgramJob(Input scenario, const Platform& platform, const Calibration& calibration, bool exhaustive,
             std::uint64_t seed, Notes& notes);

  /// Refuses a resource that is unknown, or that the job lacks.
  [[nodiscard]] Site site(const Input& name) const;
  /// How many of them the job has. There is one host to a node.
  [[nodiscard]] Count units(Site site) const { return units_[static_cast<std::size_t>(site)]; }
  /// The node that holds a device or a host, or the accelerator as a node of its own network.
  [[nodiscard]] const Node& node(Site site) const { return machine(site).node; }
  /// What formulas know of the job.
  [[nodiscard]] Formulas::Names names() const;
  /// With a rank on each unit. An empty `library` means the scenario's, or else the usual one there.
  Communicator& communicator(Site site, std::string library);

  [[nodiscard]] const Platform& platform() const { return platform_; }
  [[nodiscard]] const Calibration& calibration() const { return calibration_; }
  [[nodiscard]] Notes& notes() const { return notes_; }

 private:
  [[nodiscard]] const Platform& machine(Site site) const {
    return site == Site::kAccelerator ? *platform_.accelerators : platform_;
  }
  [[nodiscard]] Count stated_nodes() const;

  Input scenario_;
  const Platform& platform_;
  const Calibration& calibration_;
  bool exhaustive_;
  std::uint64_t seed_;
  Notes& notes_;
  std::array<Count, kSiteNames.size()> units_{};
  std::map<std::pair<Site, std::string>, Communicator> communicators_;
};

}  // namespace epochcast::models
