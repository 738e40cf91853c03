#pragma once

#include "core/json.hpp"
#include "core/notes.hpp"
#include "models/async/tally.hpp"

namespace epochcast::models {

/// `minibatch`, `staleness` and `monte_carlo`, for gradients of `local_batch` samples. Warns of a run that did not
/// settle.
Json report_async(const AsyncOutcome& outcome, std::int64_t local_batch, const Settling& settling, Notes& notes);

}  // namespace epochcast::models
