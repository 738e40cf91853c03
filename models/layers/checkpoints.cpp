#include "models/layers/checkpoints.hpp"

#include <algorithm>
#include <deque>

#include "models/layers/kernels.hpp"

namespace epochcast::models {
namespace {

// Place i is the boundary before layer i. Sizes are in elements for each sample.

/// At each place, what the layers before it keep for the backward pass.
std::vector<double> kept_before(const Network& network) {
  std::vector<double> sums{0};
  for (const NetworkLayer& layer : network.layers)
    sums.push_back(sums.back() + kept_elements(layer, network.operation(layer), {}));
  return sums;
}

class CutChooser {
 public:
  struct Choice {
    std::vector<bool> cut;  ///< At each place.
    double memory = 0;
  };

  explicit CutChooser(const Network& network) : network_(network), kept_(kept_before(network)) {}

  [[nodiscard]] double total() const { return kept_.back(); }

  /// The cuts that the least crosses, where no group keeps more than `budget` unless it cannot be cut.
  [[nodiscard]] Choice within(double budget) const {
    const std::size_t end = network_.layers.size();
    std::vector<double> least(end + 1);  // What crosses the best cuts up to a place, with one there.
    std::vector<std::size_t> previous(end + 1);
    std::deque<std::size_t> starts{0};  // Where the present group may begin, in rising order of place and of `least`.
    for (std::size_t place = 1; place <= end; ++place) {
      const bool forced = place == end || unit_of(place - 1) != unit_of(place);
      if (!forced && unit_of(place) != Unit()) continue;
      while (starts.size() > 1 && kept_[place] - kept_[starts.front()] > budget) starts.pop_front();
      previous[place] = starts.front();
      least[place] = least[starts.front()] + network_.layers[place - 1].passed_on;
      while (!starts.empty() && (forced || least[starts.back()] >= least[place])) starts.pop_back();
      starts.push_back(place);
    }
    Choice choice{std::vector<bool>(end + 1)};
    for (std::size_t place = end; place > 0; place = previous[place]) {
      choice.cut[previous[place]] = true;
      choice.memory = std::max(choice.memory, kept_[place] - kept_[previous[place]]);
    }
    choice.memory += least[end];
    return choice;
  }

 private:
  /// A layer's own recomputed group, or else its repeated block. Both are 0 for a layer that is in neither.
  using Unit = std::pair<std::size_t, std::size_t>;
  [[nodiscard]] Unit unit_of(std::size_t index) const {
    const NetworkLayer& layer = network_.layers[index];
    return {layer.segment, layer.segment == 0 ? layer.block : 0};
  }

  const Network& network_;
  std::vector<double> kept_;
};

}  // namespace

std::vector<std::size_t> checkpoint_segments(const Network& network) {
  constexpr double kBudgetStep = 1.1;
  const CutChooser chooser(network);
  const auto layers = static_cast<double>(network.layers.size());
  CutChooser::Choice best = chooser.within(chooser.total());
  double budget = chooser.total() / kBudgetStep;
  while (budget * layers > chooser.total()) {
    CutChooser::Choice choice = chooser.within(budget);
    if (choice.memory < best.memory) best = std::move(choice);
    budget /= kBudgetStep;
  }
  std::vector<std::size_t> segments;
  std::size_t segment = 0;
  for (std::size_t i = 0; i < network.layers.size(); ++i) {
    if (best.cut[i]) ++segment;
    segments.push_back(segment);
  }
  return segments;
}

}  // namespace epochcast::models
