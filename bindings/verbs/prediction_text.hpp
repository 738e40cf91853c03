#pragma once

#include <string>

#include "bindings/namespace.hpp"
#include "core/json.hpp"

namespace epochcast::bindings {

/// A prediction, or a list of them, for a person.
std::string prediction_text(const Json& result);

}  // namespace epochcast::bindings
