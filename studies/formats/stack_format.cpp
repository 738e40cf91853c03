#include "studies/formats/stack_format.hpp"

#include <fmt/format.h>

#include <tuple>

#include "core/fit/posterior.hpp"
#include "core/input/catalog.hpp"
#include "core/input/load.hpp"
#include "core/input/text.hpp"

namespace epochcast::studies {
namespace {

void read_release(const Input& released, StackFile& stack) {
  const std::string date = released.text();
  const std::vector<std::string_view> parts = split(date, '-');
  if (parts.size() != 2) released.fail("must be a year and a month, such as \"2023-09\"");
  const auto part = [&](std::size_t i, Count least, Count most) {
    return static_cast<double>(Input(parts[i], released.where()).count(least, most));
  };
  stack.age = 2022 - part(0, 2000, 2100) - part(1, 1, 12) / 12;
}

void read_stack_precision(const Input& name, StackFile& stack) {
  parse_precision(name);
  stack.precision = name.text();
}

StackFile parse_stack(const Input& input) {
  StackFile stack = stack_fields().parse(input);
  if (!input.has("family")) stack.family = stack.name;
  return stack;
}

}  // namespace

const Section<StackFile>& stack_fields() {
  using F = Field<StackFile>;
  static const Section<StackFile> fields(
      "stack",
      {
          F::stored<&Stack::name>("name", TextType(), "For results and fitted terms.").needed(),
          F::declared("sources", any_type(), "Where the figures come from, in any form."),
          F::stored<&Stack::family>("family", TextType(), "Stacks of one family share fitted terms."),
          F::declared("workload", TextType(), "The workload that it is for."),
          F::declared("device_kind", ChoiceType(kDeviceKindNames), "The kind of device that it is for."),
          F::parsed("released", TextType(), "A year and a month, such as 2023-09.", read_release),
          F::stored<&Stack::ideal>("ideal", FlagType(), "It has no overheads, jitter or fitted terms."),
          F::stored<&Stack::graphs>("graphs", FlagType(), "It replays captured kernels."),
          F::stored<&Stack::stages_archives>("stages_archives", FlagType(),
                                             "It copies the data set compressed, and unpacks it on the node."),
          F::parsed("precision", precision_type(), "The default for a scenario.", read_stack_precision),
          F::parsed("sync", section_type("sync"), "The default for a scenario.",
                    [](const Input& value, StackFile& stack) { stack.sync = value; }),
      },
      {file_fields("stack")});
  return fields;
}

StackFile load_stack(const Input& reference, const std::string& workload, const Device& device,
                     const Calibration& calibration, Notes& notes) {
  if (reference.is_object() || catalog_text("stack", lower_case(reference.text())) ||
      reference.text().ends_with(".json")) {
    return parse_stack(resolve(reference, "stack"));
  }
  const std::string name = reference.text();
  if (!calibration.knows(stack_parameter(name, workload, device))) {
    const std::string_view meant = nearest_name(name, catalog_names("stack"));
    notes.warn(fmt::format("the stack {} is in neither the catalog nor the calibration, so it is taken as new{}",
                           quoted(name), meant.empty() ? "" : fmt::format("; did you mean {}?", quoted(meant))));
  }
  return {{.name = name, .family = name}};
}

std::string default_stack(const std::string& workload, const Device& device, const Calibration& calibration) {
  const std::string ending = stack_parameter("", workload, device).substr(kStackUse.size());
  std::string_view latest_own;
  for (const Posterior::Estimate& estimate : calibration.posterior("runs").estimates) {
    std::string_view name = estimate.parameter->name;
    if (!name.starts_with(kStackUse) || !name.ends_with(ending)) continue;
    name = name.substr(kStackUse.size(), name.size() - kStackUse.size() - ending.size());
    if (!catalog_text("stack", name)) latest_own = name;
  }
  if (!latest_own.empty()) return std::string(latest_own);
  std::tuple<bool, std::string, std::string> best{calibration.knows(stack_parameter("generic", workload, device)), "",
                                                  "generic"};
  for (const std::string_view name : catalog_names("stack")) {
    const Input entry = catalog_entry("stack", name);
    const bool calibrated = calibration.knows(stack_parameter(std::string(name), workload, device));
    const bool suits = entry.text_or("workload", "") == workload && entry.text_or("device_kind", "") == device.kind;
    if (calibrated || suits) best = std::max(best, {calibrated, entry.text_or("released", ""), std::string(name)});
  }
  return std::get<2>(best);
}

}  // namespace epochcast::studies
