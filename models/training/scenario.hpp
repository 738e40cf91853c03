#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "models/layers/workload.hpp"
#include "models/training/layout.hpp"
#include "models/training/stack.hpp"
#include "models/training/sync_spec.hpp"

namespace epochcast::models {

/// A training job with every default taken. The models of storage, convergence and cost read their keys from `input`.
struct Scenario {
  Input input;
  Platform platform;
  std::shared_ptr<const Workload> workload;
  Input usual;                ///< The workload's `defaults`.
  std::string calibrated_as;  ///< The name under which the workload's fitted terms are kept.
  Stack stack;
  Precision precision = Precision::kFp32;
  Layout layout;
  SyncSpec sync;
  Count train_samples = 0;
  Count eval_samples = 0;
  double samples_per_epoch = 0;
  double evals_per_epoch = 1;

  [[nodiscard]] double steps_per_epoch() const {
    return samples_per_epoch / static_cast<double>(layout.global_batch());
  }
};

/// Every key that a scenario may have.
std::span<const std::string_view> scenario_keys();

/// `reference` is a catalog name, a path or an object. Recent workloads are parsed once.
std::shared_ptr<const Workload> load_workload(const Input& reference);

/// The scenario's `platform`, with its `device` in place.
Platform scenario_platform(const Input& scenario);

/// `input` has its `extends` merged in. The calibration only chooses the default stack.
Scenario parse_scenario(const Input& input, const Calibration& calibration, Notes& notes);

}  // namespace epochcast::models
