#pragma once

#include <optional>

#include "core/notes.hpp"
#include "models/namespace.hpp"
#include "platforms/platform.hpp"

namespace epochcast::models {

/// Watts and Joules that carry slopes.
using Power = Quantity<Watts::dimension, Traced>;
using Energy = Quantity<Joules::dimension, Traced>;

inline constexpr Seconds kYear{365.25 * 86400};

/// A scenario's `prices`, in the user's currency.
struct Prices {
  std::optional<double> node_hour;  ///< Empty: the node's price over its lifetime, or a placeholder.
  std::optional<double> kwh;        ///< Empty: a placeholder.
  Seconds lifetime = kYear * 5;
  double pue = 1;  ///< The power that the site draws over that of the nodes.
};

/// What the job's nodes cost while it runs. Money is in the user's currency.
struct Economy {
  double rent_per_hour = 0;  ///< Of all of them, without electricity.
  double kwh_price = 0;
  double purchase_price = 0;  ///< Zero if the platform states no price.

  /// Of holding the nodes for so long, while the site draws so much for them.
  [[nodiscard]] Traced cost(const Duration& held, const Energy& drawn) const;
};

/// From the platform's `node.price`, and the scenario's `prices`. `nodes` is over all instances.
Economy economy(const Prices& prices, const Node& node, Count nodes, Notes& notes);

}  // namespace epochcast::models
