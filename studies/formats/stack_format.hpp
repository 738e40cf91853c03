#pragma once

#include <string>

#include "core/fit/calibration.hpp"
#include "core/input/fields.hpp"
#include "core/notes.hpp"
#include "models/training/stack.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// A stack, and the defaults that it gives a scenario.
struct StackFile : Stack {
  std::string precision = "fp32";
  Input sync;
};

const Section<StackFile>& stack_fields();

/// `reference` is a catalog name, a path, an object, or the name of a stack of the user's own.
StackFile load_stack(const Input& reference, const std::string& workload, const Device& device,
                     const Calibration& calibration, Notes& notes);

/// The newest stack that is calibrated for the workload and the kind of device. A stack of the user's own counts as
/// newer than the catalog's. Failing that, the catalog's newest for them, or else "generic".
std::string default_stack(const std::string& workload, const Device& device, const Calibration& calibration);

}  // namespace epochcast::studies
