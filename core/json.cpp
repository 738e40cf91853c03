#include "core/json.hpp"

#include <nlohmann/json.hpp>

namespace epochcast::core {

std::string compact_json(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace epochcast::core
