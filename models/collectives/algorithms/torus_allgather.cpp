#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <vector>

#include "models/collectives/algorithms/parts.hpp"

namespace epochcast::models {
namespace {

/// The order in which one slice of every block crosses the job's axes, and the way that it goes round them.
struct AxisTour {
  struct Axis {
    Count length, stride;
  };
  std::vector<Axis> axes;
  Count direction;

  /// In the step `number`, counted from 1, each rank gets the slice of the rank that lies behind it by the digits of
  /// that number, one digit for each axis. It comes from the neighbour along the last axis whose digit is not 0.
  [[nodiscard]] Count behind(Count rank, Count number) const {
    for (const auto& [length, stride] : axes) {
      const Count place = rank / stride % length;
      rank += ((place + length - direction * (number % length)) % length - place) * stride;
      number /= length;
    }
    return rank;
  }
  /// The numbers of the steps that turn to a new axis.
  [[nodiscard]] Shape turns() const {
    Shape numbers{1};
    for (const Axis& axis : axes) numbers.push_back(numbers.back() * axis.length);
    return numbers;
  }
};

/// One for each way along each axis, which it starts with. The ranks of a node come last, so a slice enters it once.
std::vector<AxisTour> axis_tours(const Team& team) {
  std::vector<AxisTour::Axis> axes;
  Count stride = team.per_node;
  for (const Count length : team.box) {
    if (length > 1) axes.push_back({length, stride});
    stride *= length;
  }
  std::vector<AxisTour> tours;
  for (std::size_t first = 0; first < std::max<std::size_t>(1, axes.size()); ++first) {
    for (const Count direction : {1, -1}) {
      AxisTour& tour = tours.emplace_back(AxisTour{axes, direction});
      std::rotate(tour.axes.begin(), tour.axes.begin() + static_cast<std::ptrdiff_t>(first), tour.axes.end());
      tour.axes.push_back({team.per_node, 1});
    }
  }
  return tours;
}

}  // namespace

Schedule torus_allgather(const Team& team) {
  const std::vector<AxisTour> tours = axis_tours(team);
  const Count size = team.size, slices = std::ssize(tours);
  std::set<Count> turns;
  for (const AxisTour& tour : tours) {
    for (const Count number : tour.turns()) turns.insert(number);
  }
  // Between two turns every step joins the same ranks.
  Schedule schedule;
  for (auto turn = turns.begin(); *turn < size; ++turn) {
    const auto messages = [tours, size, slices, first = *turn](Count step, const Emit& emit) {
      for (Count slice = 0; slice < slices; ++slice) {
        const AxisTour& tour = tours[static_cast<std::size_t>(slice)];
        const Shape own = tour.turns();
        const Count neighbour = *(std::upper_bound(own.begin(), own.end(), first) - 1);
        for (Count rank = 0; rank < size; ++rank) {
          emit({tour.behind(rank, neighbour), rank,
                fraction(tour.behind(rank, first + step) * slices + slice, size * slices)});
        }
      }
    };
    schedule.emplace_back(
        Round{.pattern = fmt::format("3dtorus {} {} from {}", team.per_node, box_text(team.box), *turn),
              .messages = messages,
              .share = fraction(1, size * slices),
              .steps = *std::next(turn) - *turn});
  }
  return schedule;
}

}  // namespace epochcast::models
