#pragma once

#include <string>
#include <string_view>

#include "core/json.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// "time_to_train_s", or for a program "time_s".
std::string_view whole_time_field(const Json& result);

/// What sets a prediction's time, in a sentence.
std::string explain_limit(const Json& result);

/// Which parts moved from one prediction to the other. Where none did, what sets the time instead.
std::string explain_change(const Json& before, const Json& after);

}  // namespace epochcast::studies
