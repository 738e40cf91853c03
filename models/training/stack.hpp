#pragma once

#include <string>

#include "core/fit/calibration.hpp"
#include "core/notes.hpp"
#include "models/namespace.hpp"
#include "platforms/device.hpp"

namespace epochcast::models {

/// The training software: framework, code and loader. Only its name and a few facts are data; its speed is fitted.
struct Stack {
  std::string name;
  std::string family;            ///< Releases of one code base share it, and lend each other their fitted terms.
  bool ideal = false;            ///< No overheads, jitter or fitted terms.
  bool graphs = false;           ///< It replays captured graphs, so a kernel launch costs less.
  bool stages_archives = false;  ///< It copies the data set compressed, and unpacks it on the node.
  double age = 0;                ///< Years from its release to the start of 2022; zero if unknown.
  std::string precision;         ///< Its usual one.
  Input sync;                    ///< Its usual `sync`.
};

/// `reference` is a catalog name, a path, an object, or the name of a stack of the user's own.
Stack load_stack(const Input& reference, const std::string& workload, const Device& device,
                 const Calibration& calibration, Notes& notes);

/// The newest stack that is calibrated for the workload and the kind of device. A stack of the user's own counts as
/// newer than the catalog's. Failing that, the catalog's newest for them, or else "generic".
std::string default_stack(const std::string& workload, const Device& device, const Calibration& calibration);

/// The parameter that a stack has for each workload and kind of device that it ran.
std::string stack_parameter(const std::string& stack, const std::string& workload, const Device& device);

}  // namespace epochcast::models
