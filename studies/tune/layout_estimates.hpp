#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "models/parallel/update_bounds.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// What is known of one job's layouts without simulating them. It remembers what layouts have in common, such as the
/// times of collectives. One thread uses it at a time.
class LayoutEstimates {
 public:
  /// `job` is on the machine's whole fabric domains, and must outlive it.
  LayoutEstimates(const Scenario& job, const Calibration& calibration, std::uint64_t seed);

  /// Of the fullest device.
  Bytes memory(const Layout& layout);
  bool fits(const Layout& layout);
  /// False only if none of these shardings of one division fits under any schedule.
  bool may_fit(const std::vector<Layout>& shardings);
  /// A bound below `step_s`, of this layout and of those that share with it what `depth` looks at.
  Seconds least_step(const Layout& layout, BoundDepth depth);

 private:
  /// The job in one placement: on so many nodes of each fabric domain, and in so many rounds over the sites.
  struct Trial {
    Scenario job;
    std::optional<JobMachine> machine;
    UpdateBounds bounds;
  };

  Trial& trial_of(const Layout& layout);
  Seconds least_staged_update(Trial& trial, const DeviceWork& device, BoundDepth depth);

  const Scenario& job_;
  Calibration calibration_;
  std::uint64_t seed_;
  Notes unused_;
  std::map<std::pair<Count, Count>, Trial> trials_;
  std::optional<JobGraph::Variation> variation_;  ///< It is usually the same in every layout.
};

}  // namespace epochcast::studies
