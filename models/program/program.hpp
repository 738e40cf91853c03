#pragma once

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/input/source.hpp"
#include "core/input/text.hpp"
#include "models/collectives/collective_call.hpp"
#include "models/collectives/library.hpp"
#include "models/graph/site.hpp"
#include "models/run/economy.hpp"
#include "models/storage/tiers.hpp"
#include "platforms/placement_policy.hpp"

namespace epochcast::models {

inline constexpr std::size_t kMostPhases = 500;
inline constexpr Count kDeepestPipeline = 32;

/// Takes max(flops / peak, memory / memory bandwidth) / efficiency. With neither, it takes only its stated time.
struct KernelPhase {
  std::optional<Flops> flops;
  std::optional<Bytes> memory;
  Precision precision = Precision::kFp32;
  double efficiency = 1;
};

/// Over the host link of each end that is not the host.
struct CopyPhase {
  Site from = Site::kHost;
  Site to = Site::kDevice;
  Bytes size;  ///< One device's, or one accelerator's where an accelerator is at either end.
  double efficiency = 1;
};

/// Among the units of the phase's site, with a rank on each. Its groups divide them.
struct CollectivePhase {
  CollectiveCall call;
  const Library* library = nullptr;  ///< Never null in a parsed program.
};

/// Every rank sends `call.bytes` to each of its neighbours in a mesh: a halo, whose algorithm is not reported.
struct MessagePhase : CollectivePhase {};

/// Every node reads or writes a tier that the platform has, and that has room.
struct FilePhase {
  Access access = Access::kRead;
  Tier tier = Tier::kShared;
  Bytes size;         ///< For each node.
  double files = 0;   ///< For each node.
  Count streams = 1;  ///< For each node: processes times the requests that each keeps in flight.
  Bytes request;      ///< Zero if large.
};

/// Takes its stated time, and keeps nothing busy.
struct WaitPhase {};

struct ProgramPhase;

struct LoopPhase {
  std::vector<ProgramPhase> body;  ///< Each comes after all that it waits for.
  Count pipeline = 1;              ///< The repeats that may be under way at once.
};

/// A loop over further phases, or an operation: one thing that every unit of a site does at the same time.
struct ProgramPhase {
  Source source;
  std::string name;
  Site site = Site::kDevice;
  std::vector<std::size_t> after;  ///< Earlier phases of the same list.
  Count repeat = 1;
  double total_repeats = 1;     ///< Its own, times those of the loops around it.
  std::optional<Seconds> time;  ///< Of an operation. It passes before the rest of the work starts.
  std::size_t operation = 0;    ///< Its place in operations_of() the whole program. Unused for a loop.
  std::variant<KernelPhase, CopyPhase, MessagePhase, CollectivePhase, FilePhase, WaitPhase, LoopPhase> work;

  /// Null for an operation.
  [[nodiscard]] const LoopPhase* loop() const { return std::get_if<LoopPhase>(&work); }
};

/// The part of a machine that a program or a trace runs on.
struct PlacedJob {
  Source source;
  Platform platform;
  std::string workload;  ///< Its name.
  std::array<Count, kSiteNames.size()> units_by_site{};
  /// Of devices and hosts. Accelerators lie in order on their own network.
  PlacementPolicy placement = PlacementPolicy::kBlock;
  Shape shape;
  Prices prices;

  /// How many of them the job has. There is one host to a node.
  [[nodiscard]] Count units(Site site) const { return units_by_site[static_cast<std::size_t>(site)]; }
  /// The platform, or for accelerators the machine in which each is a node.
  [[nodiscard]] const Platform& machine(Site site) const {
    return site == Site::kAccelerator ? *platform.accelerators : platform;
  }
};

/// A workload's `program` on a part of a machine, with every formula worked out.
struct ProgramScenario : PlacedJob {
  ProgramPhase program;  ///< A loop that runs once.
};

/// The phases that are not loops, in the order of the file.
std::vector<const ProgramPhase*> operations_of(const ProgramPhase& program);

/// Runs `action`, and adds the phase's name to any refusal.
template <class Action>
void in_phase(const std::string& name, const Action& action) {
  try {
    action();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} (in the phase {})", error.what(), quoted(name)));
  }
}

}  // namespace epochcast::models
