#include "models/transformer/transformer_terms.hpp"

#include <fmt/format.h>

namespace epochcast::models {

Traced TransformerTerms::sum_of_effects(const TermDefinition& term) const {
  const Device& device = scenario_.platform.node.device;
  const Stack& stack = scenario_.stack;
  const std::string& machine = scenario_.platform.calibrated_as;
  const Spreads& spreads = term.spreads;
  EffectSum sum(calibration_, "transformers");
  sum.add(spreads.all, {"all", term.name});
  sum.add(spreads.family, {"family", stack.family, term.name});
  sum.add(spreads.release, {"stack", stack.name, term.name});
  if (stack.tuned) sum.add(spreads.tuned, {"tuned", term.name});
  sum.add(spreads.code, {"code", stack.family, scenario_.calibrated_as, term.name});
  sum.add(spreads.use, {"use", stack.name, scenario_.calibrated_as, device.architecture, term.name});
  if (device.vendor != "nvidia") sum.add(spreads.vendor, {"vendor", device.vendor, term.name});
  sum.add(spreads.architecture, {"architecture", device.architecture, term.name});
  if (!stack.vendor_attention) sum.add(spreads.untuned, {"portable_on", device.architecture, term.name});
  sum.add(spreads.device, {"device", device.calibrated_as, term.name});
  if (device.borrowed) sum.add(2 * spreads.device, {"borrower", device.name, term.name});
  sum.add(spreads.machine, {"platform", machine, term.name});
  sum.add(spreads.job, {"job", stack.name, machine, term.name});
  sum.add(spreads.pairing, {"precision", name_of(scenario_.precision), term.name});
  return std::move(sum).total();
}

// Every run depends on the time of its kernels.
bool has_transformer_run(const Calibration& calibration, std::string_view group, std::string_view member) {
  return calibration.knows(fmt::format("transformers.{}.{}.{}", group, member, transformer_term::kKernels.name));
}

}  // namespace epochcast::models
