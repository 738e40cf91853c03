#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "studies/choose/setting_space.hpp"

namespace epochcast::studies {

/// Bounds below the time to train of one job's settings. They cost little, since settings share what they rest on.
///
/// Each rests on a simpler run that can only be quicker: with data of no size, on as few nodes as hold a replica, or
/// with nothing to do but load its data.
class RunBounds {
 public:
  /// The space must outlive it.
  RunBounds(const SettingSpace& space, Calibration calibration, std::uint64_t seed);

  /// From the step of the same batch on the fewest nodes. More nodes only add to a step's traffic and stragglers.
  Seconds of_fewest_nodes(const SettingSpace::Candidate& candidate, Count instances);
  /// Also from what staging and loading take in that place. Throws InputError if the data does not fit there.
  Seconds in_place(const SettingSpace::Candidate& candidate, Count instances, Staging place);
  /// Simulates the setting itself without its data, which tightens both for it. Returns false if that was done before.
  bool tighten(const SettingSpace::Candidate& candidate);
  /// Takes the staging of a run that was simulated in full, which is that of any other batch of its size.
  void learn_staging(const SettingSpace::Candidate& candidate, Count instances, Staging place, Seconds staging);

 private:
  struct LeastParts {
    Seconds warm_up, step;
    Seconds rest_of_epoch;  ///< Evaluation, and what lies between epochs.
  };
  struct LeastData {
    Seconds staging;      ///< That counts in the time to train.
    Seconds sample;       ///< Of loading, for each sample of an instance.
    Seconds cold_sample;  ///< The same while a cache fills. Zero in any other place.
    std::string error;
  };

  [[nodiscard]] LeastParts simulate_without_data(Scenario job) const;
  const LeastParts& least_parts(const SettingSpace::Candidate& candidate);
  LeastData& least_data(const Scenario& job, Count instances, Staging place);
  Seconds least_time(const SettingSpace::Candidate& candidate, Count instances, const LeastData& data);

  const SettingSpace& space_;
  Calibration calibration_;
  std::uint64_t seed_;
  std::shared_ptr<const Workload> without_data_;
  std::map<Setting, LeastParts> parts_;                                 ///< With 0 nodes for the fewest.
  std::map<std::tuple<Count, Count, Count, Staging>, LeastData> data_;  ///< By nodes, split, instances and place.
};

}  // namespace epochcast::studies
