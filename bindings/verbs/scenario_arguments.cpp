#include "bindings/verbs/scenario_arguments.hpp"

#include "bindings/verbs/arguments.hpp"
#include "core/input/load.hpp"

namespace epochcast::bindings {

std::vector<Option> scenario_options(std::vector<Option> more) {
  more.insert(more.begin(),
              {{"scenario", Option::kArgument, "A scenario file"},
               {"platform", Option::kValue, "A name from `list`, or a file"},
               {"workload", Option::kValue, "A name from `list`, or a file"},
               {"nodes", Option::kValue, "Nodes of one instance"},
               {"set", Option::kAssignments, "PATH=VALUE, such as platform.network.link_bandwidth=400Gbit/s"},
               kCalibrationOption,
               {"seed", Option::kValue, "For random placement, jitter and asynchronous runs; default 0"},
               {"exhaustive", Option::kFlag, "Simulate every rank and message: the slow oracle"}});
  return more;
}

Input scenario_argument(const Input& arguments) {
  const std::optional<Input> given = arguments.find("scenario");
  if (!given) return with_scenario_arguments(Input(), arguments);
  return with_scenario_arguments(given->is_object() ? Input(given->json(), "scenario") : load_file(given->path()),
                                 arguments);
}

Input with_scenario_arguments(const Input& base, const Input& arguments) {
  Input scenario = resolve(base, "scenario");
  for (const std::string_view key : {"platform", "workload", "nodes"}) {
    if (const auto value = arguments.find(key)) scenario = scenario.with(key, value->json(), "");
  }
  if (const auto assignments = arguments.find("set")) {
    if (!assignments->is_object()) assignments->fail("must map paths to values");
    for (const auto& [path, value] : assignments->json().items()) scenario = scenario.with(path, value, "--set");
  }
  return scenario;
}

SimulationOptions simulation_arguments(const Input& arguments) {
  return {.exhaustive = arguments.flag_or("exhaustive", false),
          .seed = static_cast<std::uint64_t>(arguments.count_or("seed", 0, 0))};
}

std::size_t threads_argument(const Input& arguments) { return arguments.count_or("threads", 0, 1, 4096); }

}  // namespace epochcast::bindings
