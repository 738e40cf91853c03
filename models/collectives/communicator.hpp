#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/engine/plan.hpp"
#include "core/fit/calibration.hpp"
#include "core/notes.hpp"
#include "models/collectives/library.hpp"
#include "models/collectives/schedule.hpp"
#include "platforms/placement.hpp"

namespace epochcast::models {

struct CollectiveCall {
  CollectiveOp op = CollectiveOp::kAllreduce;
  Bytes bytes;                        ///< One rank's whole buffer, as in nccl-tests. For a halo, one face.
  std::string algorithm = "default";  ///< "default" is the library's own choice.
  RankGroups groups;
  std::vector<Count> grid;  ///< For a halo: the group as a mesh, such as {4, 4}.
};

struct CollectivePlan {
  PlanRef plan;
  std::string algorithm;  ///< What ran.
  std::string protocol;   ///< Of a library that has several.
};

/// A library on a job's ranks. It turns collective calls into plans. One thread uses it at a time.
class Communicator {
 public:
  /// The platform, the library, the calibration and the notes must outlive it. A `version` of the library adds its own
  /// fitted terms.
  Communicator(const Platform& platform, const JobLayout& layout, const Library& library,
               const Calibration& calibration, bool exhaustive, Notes& notes, const std::string& version = "");
  Communicator(Communicator&&) noexcept;
  ~Communicator();

  /// Equal calls give the same plan, so SimGrid runs it once. Its activities have the category "communication".
  CollectivePlan plan(const CollectiveCall& call);
  /// What the call's algorithm needs and this job lacks, such as "a power of two of ranks". Empty if it can run.
  [[nodiscard]] std::string lacks(const CollectiveCall& call) const;
  [[nodiscard]] const std::string& library() const;
  /// With the shape and the ranks per node that were taken.
  [[nodiscard]] const JobLayout& layout() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace epochcast::models
