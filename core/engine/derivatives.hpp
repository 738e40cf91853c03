#pragma once

#include <span>
#include <vector>

#include "core/engine/plan_job.hpp"
#include "core/engine/timeline.hpp"

namespace epochcast::core {

struct Derivatives {
  std::vector<Breakdown::Share> shares;  ///< One is negative where a delay helps, by letting another flow go first.
  std::vector<Traced::Slope> slopes;     ///< By the fitted parameters. A parameter may repeat.
};

/// How a reading of a finished simulation would move with each wait, size and capacity. It changes no time.
///
/// This is reverse differentiation over SimGrid's own sequence of events. Between two events every flow f has a
/// constant max-min rate r_f, and it ends when the integral of r_f reaches its bytes. Let v_f be the derivative of the
/// reading by those bytes, and H the sum of v_f r_f over the flows under way. Putting an event off by dt then costs
/// (H after it - H before it) dt, besides what it costs the activities that wait for it. Going back from the last
/// event, that gives each v_f at the flow's finish, and each activity's worth at its start.
///
/// The derivatives hold while events keep their order. Of two at one moment, the one that SimGrid ran later counts as
/// later.
Derivatives differentiate(const Timeline& timeline, std::span<const PlanEvent> order, const Reading& reading);

}  // namespace epochcast::core
