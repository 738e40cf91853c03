#include "models/parameters/calibrated_runs.hpp"

#include <fmt/format.h>

#include "models/parameters/runs.hpp"

namespace epochcast::models {

// Every run depends on the time of its kernels.
bool has_calibrated_run(const Calibration& calibration, std::string_view group, std::string_view member) {
  return calibration.knows(fmt::format("runs.{}.{}.{}", group, member, run_term::kCompute.name));
}

std::string name_in_runs(const Platform& platform, const Calibration& calibration) {
  // The shipped fit has no unnamed machine, and looking for one would parse it.
  const bool pooled =
      platform.nameless && !calibration.is_as_shipped("runs") && has_calibrated_run(calibration, "platform", kUnnamed);
  return pooled ? std::string(kUnnamed) : platform.calibrated_as;
}

}  // namespace epochcast::models
