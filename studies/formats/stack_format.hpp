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
  Input usual;  ///< Its usual ways of dividing a transformer, as keys of a scenario.
};

const Section<StackFile>& stack_fields();

/// Whether `reference` is a catalog name, a path or an object.
bool names_stack_file(const Input& reference);

/// `reference` is a catalog name, a path, an object, the name of a stack of the user's own, or FAMILY-YY.MM.
StackFile load_stack(const Input& reference, const std::string& workload, const Device& device,
                     const Calibration& calibration, Notes& notes);

/// The stack that the user calibrated last for the workload and the kind of device. Failing that, the catalog's newest
/// for them, or else "generic". One vendor's stack is never the default on another's device.
std::string default_stack(const std::string& workload, const Device& device, const Calibration& calibration);

/// The newest of the catalog's stacks for transformers that runs on the device. A vendor's own comes first.
std::string default_transformer_stack(const Device& device);

}  // namespace epochcast::studies
