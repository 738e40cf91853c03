#pragma once

#include "models/lowering/resource_table.hpp"

namespace epochcast::models {

struct UnfoldedCollective {
  PlanRef plan;         ///< One call, to replay in the plan that the table belongs to.
  double messages = 0;  ///< That SimGrid runs for it.
  double listed = 0;    ///< Those of them that the plan holds, and does not repeat.
};

/// Every message of every rank, on the links that it crosses. Throws InputError for more than can be simulated.
/// `undisturbed` says that no other stream uses those links.
UnfoldedCollective every_message(const work::Collective& collective, Site site, Stream stream, JobMachine& machine,
                                 ResourceTable& table, bool undisturbed);

}  // namespace epochcast::models
