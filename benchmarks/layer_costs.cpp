// The CPU time of step_work(), which is too short to see in a whole command. benchmarks/layers.py prints it.

#include <fmt/format.h>

#include <ctime>
#include <nlohmann/json.hpp>

#include "core/input/load.hpp"
#include "models/layers/step_work.hpp"
#include "studies/formats/workload_format.hpp"

namespace epochcast::studies {
namespace {

template <class Action>
double cpu_seconds_of(const Action& action) {
  constexpr int kRepeats = 200;
  action(0);
  const std::clock_t start = std::clock();
  for (int i = 1; i <= kRepeats; ++i) action(i);
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / kRepeats;
}

Json time_costing(std::string_view name) {
  const Workload workload = parse_workload(catalog_entry("workload", name));
  const std::array devices{load_device(Input("a100-sxm4-80gb", "")), load_device(Input("h100-sxm5", ""))};
  const Calibration plain = Calibration::shipped().tracing("");
  const auto costing = [&](const Calibration& calibration, bool ideal, int device_count) {
    return cpu_seconds_of([&](int i) {
      return step_work(workload, devices.at(i % device_count), {Precision::kMixedFp16, i + 1, 1, ideal}, calibration);
    });
  };
  return {{"workload", name},
          {"layers", step_work(workload, devices[0], {}, plain).layers.size()},
          {"roofline_s", costing(plain, true, 1)},
          {"same_device_s", costing(plain, false, 1)},
          {"new_device_s", costing(plain, false, 2)},
          {"with_slopes_s", costing(Calibration::shipped(), false, 1)}};
}

}  // namespace
}  // namespace epochcast::studies

int main() {  // NOLINT(bugprone-exception-escape)
  using epochcast::studies::time_costing;
  fmt::print("{}\n", epochcast::core::Json::array(
                         {time_costing("deepcam"), time_costing("resnet152"), time_costing("densenet169")})
                         .dump());
}
