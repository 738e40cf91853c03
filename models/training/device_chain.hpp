#pragma once

#include <map>
#include <string>

#include "models/training/step.hpp"

namespace epochcast::models {

/// The halo and batch-norm exchanges of some layers, counted by size.
class Exchanges {
 public:
  explicit Exchanges(const StepContext& context);

  void add(const LayerWork& layer, bool with_batchnorm);
  /// Appends them to a chain that ends at `last`, and forgets them.
  void flush(Plan& plan, Plan::After& last);

 private:
  [[nodiscard]] Count batchnorm_ranks() const;

  const StepContext& context_;
  Traced slowdown_;
  std::map<double, int> halos_, statistics_;
};

/// What the slowest rank's device does in a synchronous step, one thing after another, and the plan that holds it.
class DeviceChain {
 public:
  explicit DeviceChain(const StepContext& context);

  Plan plan;
  Plan::After last;  ///< The device's last activity.
  Json fields = Json::object();

  void then(Label label, const Duration& time);
  void wait_for_slowest(const Duration& time);
  /// Runs of layers join the plan as one activity, at the next flush.
  void run_layer(const LayerWork& layer, const Duration& time, const char* pass);
  void flush(std::string name);
  /// The slowest rank's pass over the modelled one.
  [[nodiscard]] double pace() const { return 1 + delay_factor_.value(); }

  /// Adds the optimiser. Communication is charged only with the time that the device spends on nothing else.
  PendingStep finish() &&;

 private:
  const StepContext& context_;
  Exchanges exchanges_;
  Traced delay_factor_;
  Duration pending_;  ///< Layers that are not yet in the plan.
  Seconds waited_;
};

}  // namespace epochcast::models
