#pragma once

#include <nlohmann/json_fwd.hpp>

namespace epochcast::core {

/// Keeps keys in the order written. Only sources that build or walk values include <nlohmann/json.hpp>.
using Json = nlohmann::ordered_json;

}  // namespace epochcast::core
