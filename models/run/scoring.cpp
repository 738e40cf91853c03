#include "models/run/scoring.hpp"

#include <algorithm>

namespace epochcast::models {
namespace {

std::vector<std::size_t> converged_runs(std::span<const ClockedRun> runs) {
  std::vector<std::size_t> indices;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (runs[i].converged) indices.push_back(i);
  }
  return indices;
}

}  // namespace

std::optional<Score> strong_scaling_score(std::span<const ClockedRun> runs) {
  const auto length = [&](std::size_t i) { return runs[i].stop - runs[i].start; };
  std::vector<std::size_t> scored = converged_runs(runs);
  if (scored.empty() || scored.size() + 1 < runs.size()) return std::nullopt;
  std::stable_sort(scored.begin(), scored.end(), [&](std::size_t a, std::size_t b) { return length(a) < length(b); });
  if (runs.size() > 2) {
    scored.resize(runs.size() - 1);
    scored.erase(scored.begin());
  }
  Seconds sum;
  for (const std::size_t i : scored) sum += length(i);
  return Score{sum / static_cast<double>(scored.size()), scored};
}

std::optional<Score> weak_scaling_score(std::span<const ClockedRun> runs) {
  const std::vector<std::size_t> scored = converged_runs(runs);
  if (scored.empty()) return std::nullopt;
  ClockedRun whole = runs[scored.front()];
  for (const std::size_t i : scored) {
    whole.start = std::min(whole.start, runs[i].start);
    whole.stop = std::max(whole.stop, runs[i].stop);
  }
  return Score{whole.stop - whole.start, scored};
}

}  // namespace epochcast::models
