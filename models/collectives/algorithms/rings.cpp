#include <fmt/format.h>

#include <algorithm>

#include "models/collectives/algorithms/parts.hpp"

namespace epochcast::models {
namespace {

/// One ring for each lane. Each enters a domain at another rank, and enters the next domain at the place where it left
/// this one, so that the rings use every NIC and stay on their rails.
struct Rings {
  Count size, per_domain, lanes;

  /// The rank at a position, or with a `direction` of -1 the position of a rank.
  [[nodiscard]] Count at(Count lane, Count position, Count direction = 1) const {
    position = (position + size) % size;
    if (lanes == 1) return position;
    const Count domain = position / per_domain, first = domain * per_domain, held = std::min(per_domain, size - first);
    const Count turn = direction * (lane * per_domain / lanes - domain) % held;
    return first + (position - first + turn + held) % held;
  }
  [[nodiscard]] std::string name() const {
    return fmt::format("ring {} {} {}", size, lanes > 1 ? per_domain : 1, lanes);
  }
};

Schedule ring_pass(const Team& team, MessageAction action) {
  if (team.size == 1) return {};
  const Rings rings{team.size, team.per_domain, team.lanes};
  const Count behind = action == MessageAction::kAdd ? 1 : 0;
  const auto messages = [rings, behind](Count step, const Emit& emit) {
    for (Count lane = 0; lane < rings.lanes; ++lane) {
      for (Count q = 0; q < rings.size; ++q) {
        const Count block = rings.at(lane, q - step - behind);
        emit(
            {rings.at(lane, q), rings.at(lane, q + 1), fraction(block * rings.lanes + lane, rings.size * rings.lanes)});
      }
    }
  };
  return {Round{.pattern = rings.name(),
                .messages = messages,
                .share = fraction(1, team.size * team.lanes),
                .action = action,
                .steps = team.size - 1,
                .lanes = team.channels ? team.lanes : 0,
                .relayed = true}};
}

}  // namespace

Schedule ring_reduce_scatter(const Team& team) { return ring_pass(team, MessageAction::kAdd); }
Schedule ring_allgather(const Team& team) { return ring_pass(team, MessageAction::kCopy); }
Schedule ring_allreduce(const Team& team) { return ring_reduce_scatter(team) + ring_allgather(team); }

Schedule segmented_ring_allreduce(const Team& team) {
  Schedule schedule = ring_allreduce(team);
  if (!schedule.empty()) std::get<Round>(schedule.front()).segmented = true;
  return schedule;
}

Schedule ring_reduce(const Team& team) {
  const Rings rings{team.size, team.per_domain, team.lanes};
  const auto parent = [rings](Count lane, Count rank) {
    return rank == 0 ? Pipeline::kNoParent : rings.at(lane, rings.at(lane, rank, -1) - 1);
  };
  return {Pipeline{
      .pattern = rings.name(), .parent = parent, .trees = team.lanes, .lanes = team.channels ? team.lanes : 0}};
}

}  // namespace epochcast::models
