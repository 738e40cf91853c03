#include "models/training/run_terms.hpp"

#include <fmt/format.h>

namespace epochcast::models {

Traced RunTerms::factor(const Term& term) const {
  if (ideal()) return 1;
  const Device& device = scenario_.platform.node.device;
  Traced sum;
  fmt::memory_buffer name;
  const auto add = [&](double sd, std::string_view level, std::string_view member) {
    if (sd == 0) return;
    name.clear();
    for (const std::string_view part : std::initializer_list<std::string_view>{"runs.", level, member, ".", term.name})
      name.append(part);
    sum += calibration_.effect({name.data(), name.size()}, sd);
  };
  add(term.all, "all", "");
  add(term.workload, "workload.", scenario_.calibrated_as);
  add(term.family, "family.", scenario_.stack.family);
  add(term.stack, "stack.", scenario_.stack.name);
  add(term.platform, "platform.", scenario_.platform.calibrated_as);
  add(term.architecture, "architecture.", device.architecture);
  add(term.device, "device.", device.calibrated_as);
  // A device that is only like another may differ from it as much as two architectures do.
  if (device.borrowed) add(term.architecture, "borrower.", device.name);
  return exp(sum);
}

}  // namespace epochcast::models
