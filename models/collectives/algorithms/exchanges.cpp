#include <fmt/format.h>

#include "models/collectives/algorithms/parts.hpp"

namespace epochcast::models {
namespace {

Schedule every_shift(Count size, Round::Order order) {
  const auto messages = [size](Count step, const Emit& emit) {
    for (Count r = 0; r < size; ++r) emit({r, (r + step + 1) % size, fraction((r + step + 1) % size, size)});
  };
  return {Round{.pattern = fmt::format("{} of {}", order == Round::kAtOnce ? "all shifts" : "each shift", size),
                .messages = messages,
                .share = fraction(1, size),
                .steps = size - 1,
                .order = order}};
}

}  // namespace

Schedule pairwise_alltoall(const Team& team) { return every_shift(team.size, Round::kVarying); }
Schedule linear_alltoall(const Team& team) { return every_shift(team.size, Round::kAtOnce); }

Schedule bruck_alltoall(const Team& team) {
  // A block moves d ranks on if its whole journey has that bit set.
  Schedule schedule;
  for (Count p = team.size, d = 1; d < p; d *= 2) {
    const auto messages = [p, d](Count /*step*/, const Emit& emit) {
      for (Count r = 0; r < p; ++r) emit({r, (r + d) % p});
    };
    const Count blocks = p / (2 * d) * d + (p % (2 * d) > d ? p % (2 * d) - d : 0);
    schedule.emplace_back(Round{fmt::format("shift {} of {}", d, p), messages, fraction(blocks, p)});
  }
  return schedule;
}

Schedule halo_exchange(const Team& team) {
  const auto messages = [mesh = team.mesh, size = team.size](Count /*step*/, const Emit& emit) {
    Count stride = 1;
    for (const Count length : mesh) {
      for (Count r = 0; r < size; ++r) {
        if (r / stride % length == length - 1) continue;
        emit({r, r + stride});
        emit({r + stride, r});
      }
      stride *= length;
    }
  };
  return {Round{"halo " + box_text(team.mesh), messages}};
}

Schedule pingpong(const Team& team) {
  const auto messages = [size = team.size](Count /*step*/, const Emit& emit) {
    for (Count r = 0; r < size / 2; ++r) emit({r, r + (size + 1) / 2});
  };
  return {Round{fmt::format("halves of {}", team.size), messages}};
}

}  // namespace epochcast::models
