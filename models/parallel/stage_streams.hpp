#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "models/parallel/chunk_pass.hpp"

namespace epochcast::models {

/// The streams of a stage.
enum class Lane : Stream { kKernels, kExchanges, kGradients, kForwardSends, kBackwardSends };

/// Adds the tasks of one stage of a pipeline to a graph. A piece that is there already is added as a repeat, so pieces
/// must keep their addresses.
class StageStreams {
 public:
  /// The graph and the grid must outlive it. With `named`, tasks get the tracks of a timeline.
  StageStreams(JobGraph& graph, const RankGrid& grid, Count stage, bool named)
      : graph_(graph), grid_(grid), stage_(stage), named_(named) {}

  TaskId add(Lane lane, const Piece& piece, std::vector<Dependency> after);
  /// The next task of the kernels' stream.
  void then(const Piece& piece);
  /// The pieces start once `ready` has ended. Returns the last of them.
  std::optional<TaskId> beside(Lane lane, const Pieces& pieces, std::optional<TaskId> ready);
  /// The next task of the kernels' stream waits for this one.
  void await(std::optional<TaskId> task);
  /// The task that ends when the next kernel can start.
  std::optional<TaskId> now();
  /// Of the kernels' stream.
  [[nodiscard]] std::optional<TaskId> last() const { return last_; }

  /// A slice's kernels and exchanges.
  void run(const PassSlice& slice);
  /// The same as one task, which SimGrid runs once for all its repeats. Returns false, and adds nothing, if its
  /// exchanges leave the stage's fabric and so may meet those of other stages. The caller knows that nothing else is in
  /// its way.
  bool run_alone(const PassSlice& slice, JobMachine& machine);

  /// What a timeline adds to the names of the next kernels, such as " 3 chunk 2".
  std::string pass_number;

 private:
  JobGraph& graph_;
  const RankGrid& grid_;
  Count stage_;
  bool named_;
  std::optional<TaskId> last_;
  std::vector<Dependency> awaited_;
  std::unordered_map<const Piece*, TaskId> first_listed_;
  std::map<const PassSlice*, std::optional<Piece>> alone_;
};

}  // namespace epochcast::models
