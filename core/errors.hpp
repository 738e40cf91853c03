#pragma once

#include <stdexcept>

namespace epochcast::core {

/// Bad input, or a configuration that cannot run. The message names the file, the field and the cause. Exit status 2.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An operation or algorithm that exists in life but has no model here. `validate` lists such rows as skipped.
struct NotModelled : InputError {
  using InputError::InputError;
};

/// The simulation crashed, deadlocked or ran out of time. Exit status 3.
struct EngineError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The user asked to stop.
struct Interrupted : std::runtime_error {
  Interrupted() : std::runtime_error("interrupted") {}
};

}  // namespace epochcast::core
