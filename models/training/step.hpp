#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <vector>

#include "core/engine/timeline.hpp"
#include "models/collectives/communicator.hpp"
#include "models/training/device_work.hpp"

namespace epochcast::models {

struct SimulationOptions {
  bool exhaustive = false;  ///< Every rank and message.
  bool each_layer = false;  ///< An activity for each layer, for a timeline. Otherwise runs of layers are merged.
  std::uint64_t seed = 0;
};

/// A share of a time, and what sets it.
struct TimePart {
  std::string name;  ///< "compute", "communication"...
  Seconds time;
  std::string limit;  ///< "NIC"
};

/// A step in the steady state.
struct StepTime {
  Duration time;
  Traced samples;                         ///< That it trains on, over all replicas.
  std::vector<TimePart> parts;            ///< They sum to `time`.
  bool includes_input = false;            ///< Otherwise input is prefetched, and the run adds any stall.
  Json fields = Json::object();           ///< What this method adds to the result.
  std::map<std::string, Traced> figures;  ///< What it adds to those that a table can fit.
};

struct PendingStep {
  std::vector<PlanRef> plans;  ///< The first is the step's timeline.
  std::function<StepTime(std::span<const Timeline>)> finish;
};

/// What every method of synchronisation builds on. It lives only until plan_step() returns.
struct StepContext {
  const Scenario& scenario;
  const DeviceWork& device;
  const Calibration& calibration;
  Communicator& communicator;
  PlanRef input;  ///< Loads one local batch for every device at once.
  SimulationOptions options;
  Notes& notes;
};

/// The scenario's ranks and library.
Communicator job_communicator(const Scenario& scenario, const Calibration& calibration,
                              const SimulationOptions& options, Notes& notes);

/// By the scenario's `sync.method`.
PendingStep plan_step(const StepContext& context);

}  // namespace epochcast::models
