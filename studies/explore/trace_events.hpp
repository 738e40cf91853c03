#pragma once

#include <string>

#include "core/engine/timeline.hpp"
#include "core/json.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// A timeline in the Trace Event format, which Perfetto and chrome://tracing open.
///
/// Each category has a track, and more where its activities overlap. A plan that is called once is opened on tracks of
/// its own, so the phases of an all-reduce show beneath it. That stops at 100,000 events.
Json trace_events(const Timeline& timeline, const std::string& title);

}  // namespace epochcast::studies
