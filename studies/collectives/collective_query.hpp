#pragma once

#include <string>

#include "core/engine/timeline.hpp"
#include "models/collectives/communicator.hpp"
#include "studies/formats/library_format.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// One collective on one machine, as a row of a table or the `collective` verb asks it.
struct CollectiveQuery {
  Platform platform;
  JobLayout layout;
  std::string library, library_version;
  CollectiveCall call;
  Notes notes;  ///< The defaults that were taken.

  /// The query, the calibration and the notes must outlive it.
  [[nodiscard]] Communicator communicator(const Calibration& calibration, bool exhaustive, Notes& into) const {
    return {platform, layout, find_library(library), calibration, exhaustive, into, library_version};
  }
};

inline constexpr Bytes kLargestCollective{1e15};

/// Reads op, nodes, ranks, shape, placement, seed, library, library_version and algorithm. The caller sets the size.
CollectiveQuery parse_collective(const Input& input, Platform platform);

/// The fields of a collective's result.
Json collective_result(const CollectiveQuery& query, const CollectiveCall& call, const CollectivePlan& planned,
                       const Timeline& timeline, const Calibration& calibration, Notes notes);

}  // namespace epochcast::studies
