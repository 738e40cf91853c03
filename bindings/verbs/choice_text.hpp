#pragma once

#include <string>

#include "bindings/namespace.hpp"
#include "core/json.hpp"

namespace epochcast::bindings {

/// The rows of `choose` for a person: the verdict, the ranking, and then each offer.
std::string choice_text(const Json& rows);

}  // namespace epochcast::bindings
