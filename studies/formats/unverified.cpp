#include "studies/formats/unverified.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/input/load.hpp"
#include "core/input/text.hpp"
#include "studies/formats/stack_format.hpp"
#include "studies/formats/workload_format.hpp"

namespace epochcast::studies {
namespace {

/// `sources` may have any form. The keys of an object say what each is the source of.
void add_unverified_sources(const Json& sources, const std::string& label, std::vector<std::string>& found) {
  if (sources.is_string() && lower_case(sources.get<std::string>()).find("unverified") != std::string::npos)
    found.push_back(fmt::format("{}: {}", label, sources.get<std::string>()));
  if (!sources.is_structured()) return;
  for (const auto& [key, source] : sources.items())
    add_unverified_sources(source, sources.is_object() ? fmt::format("{}: {}", label, key) : label, found);
}

}  // namespace

std::vector<std::string> unverified_figures(const Input& scenario, const std::string& stack) {
  std::vector<std::string> found;
  const auto add = [&](std::string_view kind, const Input& entry) {
    if (const std::optional<Input> sources = entry.find("sources"))
      add_unverified_sources(sources->json(), fmt::format("{} {}", kind, entry.text_or("name", "of yours")), found);
  };
  std::optional<Input> device = scenario.find("device");
  if (const std::optional<Input> reference = scenario.find("platform")) {
    const Input platform = resolve(*reference, "platform");
    add("platform", platform);
    if (!device && platform.has("node")) device = platform.at("node").find("device");
  }
  for (int depth = 0; device && depth < kLongestExtendsChain; ++depth) {
    const Input entry = resolve(*device, "device");
    add("device", entry);
    device = entry.find("like");
  }
  if (const std::optional<Input> workload = scenario.find("workload")) add("workload", load_workload(*workload)->input);
  const Input software = scenario.find("stack").value_or(Input(stack, ""));
  if (names_stack_file(software)) add("stack", resolve(software, "stack"));
  return found;
}

}  // namespace epochcast::studies
