#pragma once

#include <bitset>
#include <optional>
#include <vector>

#include "models/graph/job_graph.hpp"
#include "models/lowering/job_machine.hpp"

namespace epochcast::models {

/// A resource that is no link of an interconnect. The machine has equal copies of it, each for some consecutive ranks.
enum class Pool : std::uint8_t {
  kProcessor,        ///< By Site.
  kAcceleratorLink,  ///< By Direction.
  kTierTime,         ///< By Tier, as are the rest. Reads and writes take turns at it.
  kTierRead,
  kTierWrite,
  kClientRead,
  kClientWrite,
  kMetadata,
};

/// Kinds of resource: each role of link, on the machine and among its accelerators, and each Pool. Tasks can only meet
/// on a kind that they both use.
class ResourceKinds {
 public:
  static constexpr std::size_t kLinkKinds = 2 * kLinkRoles;

  static std::size_t of(Site site, LinkRole role) {
    return static_cast<std::size_t>(role) + (site == Site::kAccelerator ? kLinkRoles : 0);
  }
  template <class Which>
  static std::size_t of(Pool pool, Which which) {
    return kLinkKinds + kVariants * static_cast<std::size_t>(pool) + static_cast<std::size_t>(which);
  }
  /// The kinds of link alone.
  static ResourceKinds links() { return ResourceKinds(Bits((1U << kLinkKinds) - 1)); }

  /// The kinds on which tasks can meet though they have no device in common.
  static ResourceKinds between_nodes();

  ResourceKinds() = default;

  void add(std::size_t kind) { bits_.set(kind); }
  [[nodiscard]] bool has(std::size_t kind) const { return bits_.test(kind); }
  [[nodiscard]] bool any() const { return bits_.any(); }
  [[nodiscard]] std::string key() const { return std::to_string(bits_.to_ullong()); }

  ResourceKinds operator&(ResourceKinds other) const { return ResourceKinds(bits_ & other.bits_); }
  ResourceKinds operator|(ResourceKinds other) const { return ResourceKinds(bits_ | other.bits_); }

 private:
  static constexpr std::size_t kVariants = 3;
  using Bits = std::bitset<64>;

  explicit ResourceKinds(Bits bits) : bits_(bits) {}

  Bits bits_;
};

struct PoolUse {
  std::optional<std::size_t>
      kind;  ///< Of ResourceKinds. Nothing for a ceiling on one flow's rate, which no other uses.
  Limit limit;
  Rate capacity;         ///< Of one copy.
  Count sharers = 1;     ///< The consecutive routes that cross one copy, in the whole machine.
  Count weight = 1;      ///< The flows that each route puts on it.
  Count first_copy = 0;  ///< That of the first route.
};

/// A rank's processor, as work that takes a second crosses it in one byte.
PoolUse processor_pool(Site site, RankRange ranks = {});

struct LinkUse {
  Site site;  ///< Whose interconnect it is.
  TrafficPattern pattern;
  LinkFlows flows;   ///< On the busiest link of each role. A stage may have fewer than its whole pattern, or more.
  Count weight = 1;  ///< The flows on each route.
};

/// Equal flows that the ranks of a class start together.
struct Flow {
  Volume bytes;  ///< Of each.
  std::optional<LinkUse> links;
  std::vector<PoolUse> pools;
  Count ranks = 1;  ///< The first so many take part.
  Count routes_per_rank = 1;
};

/// Waits, and then flows side by side.
struct Leg {
  std::vector<Wait> waits;
  std::vector<Flow> flows;
};

/// The kinds of resource that a task, or anything in a loop, can use.
ResourceKinds kinds_used(const Task& task, JobMachine& machine);

/// Whether a task's flows are wanted one by one, or folded.
enum class Detail : std::uint8_t { kFolded, kEveryRank };

/// What a task does, leg after leg, given the kinds of resource that other streams use.
///
/// When folded, the links that it shares with no other stream become one ceiling: its flows' share of the tightest.
/// A collective is always folded here; every_message() unfolds one.
std::vector<Leg> legs_of(const Task& task, JobMachine& machine, ResourceKinds beside, Detail detail);

/// The data that a collective drives through one link in a second, with its slowdowns.
Rate driven_rate(const work::Collective& collective, const Overheads& overheads, const Interconnect& network,
                 LinkRole role, bool striped);

}  // namespace epochcast::models
