#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "studies/predict/predict.hpp"

namespace epochcast::studies {

/// MLPerf HPC's two scores: strong scaling's time to train one model, and weak scaling's models a minute.
enum class Goal : std::uint8_t { kFastest, kMostModels };

/// One search: of the settings of one workload on one machine.
struct SettingSearch {
  Input job;  ///< The keys that it states are held.
  Count most_nodes = 0;
  Goal goal = Goal::kFastest;
  /// For kMostModels. If even the fastest setting misses it, it is ignored.
  std::optional<Seconds> deadline;
};

/// An object with the `keys` to add to the job for its best setting, and the count of settings that were `simulated`.
/// If no setting can run it has an `error` instead. It is JSON so that another process can answer it.
///
/// A list of layers gets its nodes, batch, split and staging by best-first branch and bound: over coarse ladders of
/// nodes and batches, and then between the best of those. A model that must be divided gets the layouts of `tune`.
Json best_setting(const SettingSearch& search, const Calibration& calibration, std::uint64_t seed);

}  // namespace epochcast::studies
