#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <vector>

#include "core/engine/world.hpp"
#include "core/fold/sparse_array.hpp"

namespace epochcast::core {

/// Several patterns of traffic on the links that they share. A pattern is flows of one size that start together.
///
/// A link's signature is its load from each pattern. Links of one role and signature are one resource, and a pattern is
/// one flow that loads each resource as it loaded those links. It holds no size or capacity.
///
/// The flows of a pattern then all move at the pace of its slowest. That is exact for a pattern by itself (see
/// LinkLoads), and for patterns that load the links evenly. Otherwise real flows that meet less traffic end sooner.
struct JointFold {
  std::vector<std::size_t> roles;  ///< By ResourceId. Links of one role have one capacity.
  std::vector<Route> routes;       ///< By pattern.
};

/// Takes the links of each pattern in turn, and sorts them by signature.
class JointFolder {
 public:
  explicit JointFolder(std::size_t roles);

  /// One more flow of the present pattern, on link `index` of this role.
  void add(std::size_t role, std::uint64_t index) {
    Cell& cell = cells_[role][index];
    if (cell.load++ == 0) touched_.push_back({&cell, static_cast<std::uint32_t>(role)});
  }
  void end_pattern();

  [[nodiscard]] JointFold fold() const;

 private:
  struct Cell {
    std::uint32_t signature;  ///< Zero until a pattern has crossed the link.
    std::uint32_t load;       ///< From the present pattern.
  };
  struct Touched {
    Cell* cell;
    std::uint32_t role;
  };
  /// An earlier signature with the load of one more pattern. The first few are the empty signatures of the roles.
  struct Signature {
    std::uint32_t earlier, pattern, load;
    std::uint32_t links = 0;  ///< That have it now.
  };

  std::vector<SparseArray<Cell>> cells_;
  std::vector<Touched> touched_;
  std::vector<Signature> signatures_;
  std::uint32_t patterns_ = 0;
};

/// The roles on which a fold is approximate: the links that several streams cross do not all have the same loads.
/// `streams` is by pattern.
std::set<std::size_t> unevenly_shared_roles(const JointFold& fold, std::span<const std::uint32_t> streams);

/// Drops each resource that can never fill, because another of its role has at least its load from every pattern.
///
/// On a scattered placement hundreds may be left. Patterns of one stream never run together, so it then keeps just
/// those that can fill under one pattern, under two of different streams, or under all. `streams` is by pattern.
JointFold without_dominated(const JointFold& fold, std::span<const std::uint32_t> streams);

}  // namespace epochcast::core
