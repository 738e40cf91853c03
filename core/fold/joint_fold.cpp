#include "core/fold/joint_fold.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <unordered_map>

namespace epochcast::core {
namespace {

/// The loads on the resources of one role, the most loaded in all first.
class LoadTable {
 public:
  LoadTable(const JointFold& fold, std::vector<ResourceId> resources)
      : resources_(std::move(resources)), loads_(fold.routes.size()), loaded_(fold.routes.size()) {
    std::vector<std::uint64_t> totals(fold.roles.size());
    for (const Route& route : fold.routes) {
      for (const auto& [resource, weight] : route) totals[resource] += weight;
    }
    std::ranges::stable_sort(resources_, std::greater(), [&](ResourceId resource) { return totals[resource]; });
    std::vector<std::uint32_t> by_resource(fold.roles.size());
    for (std::size_t pattern = 0; pattern < loads_.size(); ++pattern) {
      std::ranges::fill(by_resource, 0);
      for (const auto& [resource, weight] : fold.routes[pattern]) by_resource[resource] = weight;
      for (const ResourceId resource : resources_) {
        if (by_resource[resource] > 0) loaded_[pattern].push_back(loads_[pattern].size());
        loads_[pattern].push_back(by_resource[resource]);
      }
    }
  }

  /// Those that no other dominates in these patterns. Nothing if there are more than `most`.
  [[nodiscard]] std::optional<std::vector<ResourceId>> undominated(std::span<const std::size_t> patterns,
                                                                   std::size_t most) const {
    const auto dominates = [&](std::size_t a, std::size_t b) {
      return std::ranges::all_of(patterns, [&](std::size_t p) { return loads_[p][a] >= loads_[p][b]; });
    };
    std::vector<std::size_t> front;
    for (std::size_t next = 0; next < resources_.size(); ++next) {
      if (std::ranges::any_of(front, [&](std::size_t kept) { return dominates(kept, next); })) continue;
      std::erase_if(front, [&](std::size_t kept) { return dominates(next, kept); });
      front.push_back(next);
      if (front.size() > most) return std::nullopt;
    }
    std::vector<ResourceId> kept;
    kept.reserve(front.size());
    for (const std::size_t place : front) kept.push_back(resources_[place]);
    return kept;
  }

  /// Whether any resource has a load from both patterns.
  [[nodiscard]] bool meet(std::size_t a, std::size_t b) const {
    return std::ranges::any_of(loaded_[a], [&](std::size_t place) { return loads_[b][place] > 0; });
  }

  [[nodiscard]] ResourceId most_loaded() const { return resources_.front(); }

 private:
  std::vector<ResourceId> resources_;
  std::vector<std::vector<std::uint32_t>> loads_;  ///< By pattern, and then as `resources_`.
  std::vector<std::vector<std::size_t>> loaded_;   ///< By pattern: the places in `resources_` that it loads.
};

void keep_those_that_can_fill(const LoadTable& table, std::span<const std::uint32_t> streams,
                              std::set<ResourceId>& kept) {
  constexpr std::size_t kFew = 16;
  const auto keep = [&](std::span<const std::size_t> patterns, std::size_t most) {
    const auto front = table.undominated(patterns, most);
    if (front) kept.insert(front->begin(), front->end());
    return front.has_value();
  };
  std::vector<std::size_t> all(streams.size());
  std::iota(all.begin(), all.end(), 0);
  if (keep(all, kFew)) return;
  kept.insert(table.most_loaded());
  for (std::size_t a = 0; a < streams.size(); ++a) {
    for (std::size_t b = 0; b <= a; ++b) {
      if (a == b || (streams[a] != streams[b] && table.meet(a, b))) keep(std::array{a, b}, SIZE_MAX);
    }
  }
}

}  // namespace

JointFolder::JointFolder(std::size_t roles) : cells_(roles), signatures_(roles) {}

void JointFolder::end_pattern() {
  std::unordered_map<std::uint64_t, std::uint32_t> extended;
  for (const auto& [cell, role] : touched_) {
    const bool fresh_link = cell->signature == 0;
    const std::uint32_t earlier = fresh_link ? role : cell->signature;
    const auto [entry, fresh] = extended.try_emplace(std::uint64_t{earlier} << 32U | cell->load, signatures_.size());
    if (fresh) signatures_.push_back({earlier, patterns_, cell->load});
    if (!fresh_link) --signatures_[earlier].links;
    ++signatures_[entry->second].links;
    *cell = {entry->second, 0};
  }
  touched_.clear();
  ++patterns_;
}

JointFold JointFolder::fold() const {
  JointFold fold{.routes = std::vector<Route>(patterns_)};
  for (std::size_t last = cells_.size(); last < signatures_.size(); ++last) {
    if (signatures_[last].links == 0) continue;
    const auto resource = static_cast<ResourceId>(fold.roles.size());
    std::size_t at = last;
    for (; at >= cells_.size(); at = signatures_[at].earlier) {
      fold.routes[signatures_[at].pattern].push_back({resource, signatures_[at].load});
    }
    fold.roles.push_back(at);
  }
  return fold;
}

std::set<std::size_t> unevenly_shared_roles(const JointFold& fold, std::span<const std::uint32_t> streams) {
  std::vector<std::optional<std::uint32_t>> first_stream(fold.roles.size());
  std::set<ResourceId> shared;
  for (std::size_t pattern = 0; pattern < fold.routes.size(); ++pattern) {
    for (const ResourceUse& use : fold.routes[pattern]) {
      std::optional<std::uint32_t>& first = first_stream[use.resource];
      if (!first) first = streams[pattern];
      if (first != streams[pattern]) shared.insert(use.resource);
    }
  }
  std::set<std::size_t> seen, uneven;
  for (const ResourceId resource : shared) {
    if (!seen.insert(fold.roles[resource]).second) uneven.insert(fold.roles[resource]);
  }
  return uneven;
}

JointFold without_dominated(const JointFold& fold, std::span<const std::uint32_t> streams) {
  std::map<std::size_t, std::vector<ResourceId>> by_role;
  for (ResourceId resource = 0; resource < fold.roles.size(); ++resource)
    by_role[fold.roles[resource]].push_back(resource);
  JointFold smaller;
  std::map<ResourceId, ResourceId> numbers;
  for (auto& [role, resources] : by_role) {
    std::set<ResourceId> kept;
    keep_those_that_can_fill(LoadTable(fold, std::move(resources)), streams, kept);
    for (const ResourceId resource : kept) {
      numbers[resource] = smaller.roles.size();
      smaller.roles.push_back(role);
    }
  }
  for (const Route& route : fold.routes) {
    Route& shorter = smaller.routes.emplace_back();
    for (const auto& [resource, weight] : route) {
      if (const auto number = numbers.find(resource); number != numbers.end())
        shorter.push_back({number->second, weight});
    }
    std::ranges::sort(shorter, {}, &ResourceUse::resource);
  }
  return smaller;
}

}  // namespace epochcast::core
