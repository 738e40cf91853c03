#pragma once

#include <string>

#include "bindings/namespace.hpp"
#include "core/json.hpp"

namespace epochcast::bindings {

/// A prediction, or a list of them, for a person.
std::string prediction_text(const Json& result);

/// The workload, the machine and the batch, with an empty line after them.
std::string prediction_headline(const Json& result);

}  // namespace epochcast::bindings
