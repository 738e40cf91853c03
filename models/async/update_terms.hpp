#pragma once

#include <string>

#include "core/fit/calibration.hpp"
#include "models/namespace.hpp"

namespace epochcast::models {

/// What update traces and staleness histograms fit: a stack's parameters in the domain "updates".
/// The overheads start small and with very wide priors, so that they matter only once a trace has shown them.
class UpdateTerms {
 public:
  /// The calibration must outlive it. With `ideal`, factors are 1 and the rest is 0.
  UpdateTerms(const Calibration& calibration, const std::string& stack, bool ideal)
      : calibration_(calibration), stem_("updates." + stack + "."), ideal_(ideal) {}

  /// A pass of `samples` that the models of layers and stacks put at `modelled`.
  [[nodiscard]] Duration pass(const Duration& modelled, double samples) const {
    return modelled * factor("pass", 0.5) + Seconds(200e-6) * overhead("pass_overhead", 4) +
           Seconds(5e-6) * samples * overhead("sample_overhead", 5);
  }
  [[nodiscard]] Traced pass_cv() const { return 0.05 * overhead("jitter", 1.5); }
  /// The share of a pass that never varies. A large one makes the same spread from rarer and longer delays.
  [[nodiscard]] Traced fixed_share() const {
    const Traced odds = 0.25 * overhead("shift", 3);
    return odds / (1 + odds);
  }
  [[nodiscard]] Duration update(const Duration& modelled) const {
    return modelled * factor("update", 0.5) + Seconds(20e-6) * overhead("update_overhead", 5);
  }
  [[nodiscard]] Traced update_cv() const { return 0.03 * overhead("update_jitter", 1.5); }
  /// The time of an all-reduce, or of a transfer to or from a server, over the modelled one.
  [[nodiscard]] Traced network_slowdown() const { return 1 + 0.2 * overhead("network", 1.5); }

 private:
  [[nodiscard]] Traced factor(const char* term, double sd) const {
    return ideal_ ? 1 : calibration_.factor(stem_ + term, sd);
  }
  [[nodiscard]] Traced overhead(const char* term, double sd) const { return ideal_ ? 0 : factor(term, sd); }

  const Calibration& calibration_;
  std::string stem_;
  bool ideal_;
};

}  // namespace epochcast::models
