// The list of ranks that nccl-tests and rccl-tests print, and the layout that follows from it.

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "studies/readers/log_format.hpp"

namespace epochcast::studies {

/// One entry of the list. Members that a version does not print are empty.
struct NcclRank {
  Count rank = 0;
  std::string_view group, process, host, device, bus_id;
};

/// A count of zero is unknown.
struct NcclLayout {
  Count nodes = 0, ranks = 0;
  bool incomplete = false;  ///< The list leaves some ranks out.
  Count runs = 1;           ///< Of this layout, whose output is mixed.
};

/// The layout of the communicator that rank 0 is in. It warns where the list is not that of one plain job.
NcclLayout layout_of_ranks(std::span<const NcclRank> list, const LogPlace& file);

}  // namespace epochcast::studies
