#include "models/training/run_terms.hpp"

#include <cmath>

#include "models/parameters/resemblance.hpp"

namespace epochcast::models {

// The gains of a code dwindle, so the years count for less the further they lie from 2022.
Traced RunTerms::aged(const Term<>& per_year) const { return exp(value(per_year) * std::asinh(scenario_.stack.age)); }

// Devices with faster memory come with faster hosts and shorter kernel latencies: fixed costs go as a fitted power of
// the memory bandwidth, about its cube root.
Traced RunTerms::fixed_cost_factor() const {
  constexpr Bandwidth kReference{1.5e12};
  const Traced slower = kReference / scenario_.platform.node.device.memory_bandwidth;
  return aged(run_term::kFixedPerYear) * pow(slower, value(run_term::kGeneration));
}

Traced RunTerms::sum_of_effects(const TermDefinition& term) const {
  const Device& device = scenario_.platform.node.device;
  const std::string& workload = scenario_.calibrated_as;
  const Spreads& spreads = term.spreads;
  EffectSum sum(calibration_, "runs");
  sum.add(spreads.all, {"all", term.name});
  sum.add(spreads.workload, {"workload", workload, term.name});
  sum.add(spreads.family, {"family", scenario_.stack.family, term.name});
  sum.add(spreads.code, {"code", scenario_.stack.family, workload, term.name});
  if (scenario_.stack.tuned) {
    sum.add(spreads.tuned, {"tuned", term.name});
    // Tuned kernels use an architecture's new units sooner than those of a plain framework do.
    sum.add(spreads.architecture, {"tuned_for", device.architecture, term.name});
  }
  if (device.kind != "gpu") sum.add(spreads.units, {device.kind, term.name});
  if (device.kind == "gpu" && !device.vendor.empty() && device.vendor != "nvidia")
    sum.add(spreads.vendor, {"vendor", device.vendor, term.name});
  sum.add(spreads.release, {"stack", scenario_.stack.name, term.name});
  const bool resembling = !scenario_.resembles.empty();
  sum.add(spreads.machine, {"platform", scenario_.platform.calibrated_as, term.name},
          resembling ? kBesidesResemblance : 1);
  if (resembling) sum.add(spreads.machine, {"platform", scenario_.resembles, term.name}, kResemblance);
  if (const auto& job = scenario_.own_job) sum.add(job->spread(spreads), {"job", job->name, term.name}, job->share());
  sum.add(spreads.architecture, {"architecture", device.architecture, term.name});
  sum.add(spreads.device, {"device", device.calibrated_as, term.name});
  // A device that is only like another may differ from it as much as two architectures do.
  if (device.borrowed) sum.add(spreads.architecture, {"borrower", device.name, term.name});
  sum.add(spreads.use, {"use", scenario_.stack.name, workload, device.kind, term.name});
  sum.add(spreads.pairing, {"pair", workload, device.architecture, term.name});
  sum.add(spreads.pairing,
          {"pair", workload, kPrecisionNames[static_cast<std::size_t>(scenario_.precision)], term.name});
  if (scenario_.workload->name != workload) sum.add(spreads.variant, {"variant", scenario_.workload->name, term.name});
  return std::move(sum).total();
}

}  // namespace epochcast::models
