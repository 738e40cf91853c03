#include "studies/formats/stack_format.hpp"

#include <fmt/format.h>

#include <tuple>

#include "core/fit/posterior.hpp"
#include "core/input/catalog.hpp"
#include "core/input/load.hpp"
#include "core/input/text.hpp"

namespace epochcast::studies {
namespace {

StackFile parse_stack(const Input& input) {
  input.allow({"schema", "extends", "name", "description", "sources", "family", "workload", "device_kind", "released",
               "ideal", "graphs", "stages_archives", "precision", "sync"});
  StackFile stack;
  stack.name = input.at("name").text();
  stack.family = input.text_or("family", stack.name);
  stack.ideal = input.flag_or("ideal", false);
  stack.graphs = input.flag_or("graphs", false);
  stack.stages_archives = input.flag_or("stages_archives", false);
  if (const auto precision = input.find("precision")) parse_precision(*precision);
  stack.precision = input.text_or("precision", "fp32");
  if (const auto released = input.find("released")) {
    const std::string date = released->text();
    const std::vector<std::string_view> parts = split(date, '-');
    if (parts.size() != 2) released->fail("must be a year and a month, such as \"2023-09\"");
    const auto part = [&](std::size_t i, Count least, Count most) {
      return static_cast<double>(Input(parts[i], released->where()).count(least, most));
    };
    stack.age = 2022 - part(0, 2000, 2100) - part(1, 1, 12) / 12;
  }
  if (const auto sync = input.find("sync")) stack.sync = *sync;
  return stack;
}

}  // namespace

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
