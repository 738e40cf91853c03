#pragma once

#include <map>
#include <tuple>
#include <utility>

#include "models/training/step.hpp"

namespace epochcast::models {

/// The halo, row and batch-norm exchanges of a run of layers, and the collectives that they state, counted by size.
/// They block the compute stream.
class Exchanges {
 public:
  /// They are booked to `part`. Evaluation exchanges no statistics.
  Exchanges(const StepContext& context, Part part);

  [[nodiscard]] bool needed_by(const LayerWork& layer) const;
  void add(const LayerWork& layer);
  /// One that a layer states. The time to launch it is in the layer's.
  void add(const CollectiveCall& call);
  /// Adds them to the graph, and forgets them.
  void flush(JobGraph& graph);

 private:
  const StepContext& context_;
  Part part_;
  Count batchnorm_ranks_;
  Traced slowdown_ = 1;
  Duration set_up_;                                 ///< Of each exchange.
  std::map<double, Count> halos_, statistics_;      ///< By bytes.
  std::map<std::pair<bool, double>, double> rows_;  ///< By whether they gather, and bytes.
  std::map<std::tuple<CollectiveOp, double, RankGroups>, Count> stated_;
};

}  // namespace epochcast::models
