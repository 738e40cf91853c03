#include "models/training/stalls.hpp"

#include <algorithm>
#include <vector>

namespace epochcast::models {

Traced uneven_factor(std::span<const Duration> stages, Count queue) {
  // A stage this much quicker than the slowest adds under a millionth, and adding slopes is slow.
  constexpr double kNegligible = 0.04;
  const Duration& slowest = *std::max_element(stages.begin(), stages.end());
  const auto power = static_cast<double>(queue + 2);
  Traced sum = 1;
  for (const Duration& stage : stages) {
    if (&stage != &slowest && stage > kNegligible * slowest.plain()) sum += pow(stage / slowest, power);
  }
  return pow(sum, 1 / power);
}

Duration stalls_of(const Timeline& timeline, Count queue) {
  if (timeline.readings.size() < 3) return {};
  std::vector<Duration> stages;
  // In the steady state no stage takes longer than an iteration.
  for (const Breakdown& stage : std::span(timeline.readings).subspan(1))
    stages.push_back(std::min(stage.total, timeline.length));
  const Traced factor = uneven_factor(stages, queue);
  return factor.value() == 1 ? Duration() : *std::max_element(stages.begin(), stages.end()) * (factor - 1);
}

}  // namespace epochcast::models
