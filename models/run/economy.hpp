#pragma once

#include <optional>

#include "core/notes.hpp"
#include "models/namespace.hpp"
#include "platforms/platform.hpp"

namespace epochcast::models {

/// A scenario's `prices`, in the user's currency.
struct Prices {
  std::optional<double> node_hour;  ///< Empty: the node's price over its lifetime, or a placeholder.
  std::optional<double> kwh;        ///< Empty: a placeholder.
  Seconds lifetime{5 * 365.25 * 86400};
  double pue = 1;  ///< The power that the site draws over that of the nodes.
};

/// What the job's nodes draw and cost while it runs. Money is in the user's currency.
struct Economy {
  Watts power;
  double cost_per_hour = 0;   ///< Node-hours and electricity.
  double purchase_price = 0;  ///< Of the job's nodes. Zero if the platform states no price.
};

/// From the platform's `node.power` and `node.price`, and the scenario's `prices`. `nodes` is over all instances.
Economy economy(const Prices& prices, const Node& node, Count nodes, Notes& notes);

}  // namespace epochcast::models
