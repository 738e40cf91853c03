#pragma once

#include <string>

#include "core/engine/timeline.hpp"
#include "core/json.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// A timeline in the Trace Event format, which Perfetto and chrome://tracing open.
///
/// Each account has the track that `tracks` names, and more where its activities overlap. A plan that is called once is
/// opened, up to 100,000 events. Of a plan that another explains, it is the other that is shown.
Json trace_events(const Timeline& timeline, std::span<const std::string> tracks, const std::string& title);

}  // namespace epochcast::studies
