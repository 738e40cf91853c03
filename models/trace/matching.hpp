#pragma once

#include <memory>
#include <vector>

#include "models/trace/cohorts.hpp"

namespace epochcast::models {

/// A trace whose sends have met their receives, and whose collectives have met across ranks.
struct MatchedTrace {
  /// A node as one cohort does it, or a collective as all of its cohorts do.
  struct Event {
    const TraceNode* node;
    std::uint32_t cohort;  ///< The first, if there are several.
    std::uint32_t channel = 0;
    Bytes size;                        ///< The largest that any of them states.
    std::vector<std::uint32_t> after;  ///< In `events`.
  };

  std::shared_ptr<const Trace> trace;
  std::vector<Cohort> cohorts;
  /// Who takes part in a send or a collective: pairs of a sender and a receiver, or process groups.
  std::vector<std::vector<Ranks>> channels;
  std::vector<Event> events;
  /// Places in `events`, each after those that it waits for.
  std::vector<std::uint32_t> order;
};

/// The n-th collective of a group on one rank is its n-th on every other, and they run in that order. The n-th send to
/// a rank with some tag meets the n-th such receive. A send does not wait for its receive.
///
/// Refuses an unmatched message or collective and a deadlock, by the name of a node. The cohorts are of this trace.
MatchedTrace match_trace(const std::shared_ptr<const Trace>& trace, std::vector<Cohort> cohorts);

}  // namespace epochcast::models
