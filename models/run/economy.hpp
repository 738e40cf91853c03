#pragma once

#include "models/training/scenario.hpp"

namespace epochcast::models {

/// What the job's nodes draw and cost while it runs. Money is in the user's currency.
struct Economy {
  Watts power;
  double cost_per_hour = 0;   ///< Node-hours and electricity.
  double purchase_price = 0;  ///< Of the job's nodes. Zero if the platform states no price.
};

/// From the platform's `node.power` and `node.price`, and the scenario's `prices`. `nodes` is over all instances.
Economy economy(const Input& scenario, const Node& node, Count nodes, Notes& notes);

}  // namespace epochcast::models
