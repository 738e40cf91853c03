#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/fit/calibration.hpp"
#include "models/parameters/term.hpp"
#include "models/training/layout.hpp"

namespace epochcast::models {

struct Scenario;

/// The three sizes along which a trend may run, each as its logarithm to base 2.
using JobSize = std::array<double, 3>;
inline constexpr std::array<std::string_view, 3> kSizeNames{"nodes", "devices-per-node", "local-batch"};
inline constexpr std::size_t kAlongNodes = 0, kAlongBatch = 2;
JobSize size_of(const Layout& layout);

/// One stack with one workload on one machine, of which the user has calibrated runs. Its effects are named
/// `runs.job.NAME...`, and nobody else's prediction has them.
struct OwnJob {
  static constexpr std::string_view kPrefix = "runs.job.";

  /// kOtherJob has only a stack, machine or workload of the user's own in common with the scenario.
  enum class Where { kThisMachine, kResembledMachine, kOtherMachine, kOtherJob };

  std::string name;
  Where measured_on = Where::kThisMachine;  ///< For the scenario that has it.
  /// Others have measured the stack, or the machine. The user's runs may not move those terms, so the job has effects
  /// of its own in their place.
  bool shares_stack = false, shares_machine = false;
  JobSize first_size{};        ///< Of its smallest run, where the trend is 1.
  std::string first_settings;  ///< Of the same run. See settings_of().
  /// The time that its gradients take on a node's NICs, over that run's update. Software that overlaps them badly, or
  /// sends them slowly, adds some multiple of it.
  double network_share = 0;
  /// The share of that run's step that was not expected, if every run had its local batch. The runs then cannot tell
  /// whether it is a cost of each step or of each sample.
  double unexpected_share = 0;
  /// By how much, in the logarithm, its typical run is more than four times off what was expected. Terms that were bent
  /// so far would distort the rest of the model, so the step's level takes that share.
  double far_off = 0;
  double noise = 0;  ///< The spread of the step's logarithm from run to run. 0 if no step was timed.
  std::array<double, 3> roughness{1, 1, 1};  ///< Along each size: what the spreads of its trend are multiplied by.
  std::map<std::string, double, std::less<>> other_noise;  ///< As `noise`, for other fields that its runs measured.

  [[nodiscard]] bool is_carried() const {
    return measured_on == Where::kOtherMachine || measured_on == Where::kOtherJob;
  }
  /// The weight of its effects on the terms of runs.
  [[nodiscard]] double share() const;
  /// The prior spread of its effect on a term of runs.
  [[nodiscard]] double spread(const Spreads& of_term) const;
};

/// The choices besides its size that may change a job's step in ways that the model lacks.
std::string settings_of(const Scenario& scenario);

/// The factor on the simulated step by which it follows the user's runs. It is a trend plus a random walk in the
/// logarithm of each size, so its doubt grows with the distance from those runs. It is 1 for unrelated jobs.
///
/// The trend may be the code's or the machine's, so on another machine an uncertain share of it applies. Another job
/// has such a share of the level alone.
Traced unexplained_factor(const Scenario& scenario, const Calibration& calibration);

/// One size of one job.
struct TrendAxis {
  std::string job;
  std::size_t axis;
};
/// That whose roughness scales this parameter's spread, if any does.
std::optional<TrendAxis> axis_of(const Parameter& parameter);

}  // namespace epochcast::models
