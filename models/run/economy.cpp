#include "models/run/economy.hpp"

#include <fmt/format.h>

namespace epochcast::models {

Traced Economy::cost(const Duration& held, const Energy& drawn) const {
  constexpr Seconds kHour{3600};
  constexpr Joules kKilowattHour{3.6e6};
  return rent_per_hour * (held / kHour) + kwh_price * (drawn / kKilowattHour);
}

Economy economy(const Prices& prices, const Node& node, Count nodes, Notes& notes) {
  constexpr Seconds kHour{3600};
  const double node_hour = prices.node_hour.value_or(node.price > 0 ? node.price * (kHour / prices.lifetime)
                                                                    : 2.0 * static_cast<double>(node.devices));
  if (!prices.node_hour) {
    notes.defaulted("prices.node_hour",
                    node.price > 0
                        ? fmt::format("{:.3g}: the node's price over {:.3g} years", node_hour, prices.lifetime / kYear)
                        : fmt::format("{:.3g}: a placeholder of 2 for each device", node_hour));
  }
  const double kwh = prices.kwh.value_or(0.15);
  if (!prices.kwh) notes.defaulted("prices.kwh", fmt::format("{}: a placeholder", kwh));
  const auto count = static_cast<double>(nodes);
  return {count * node_hour, kwh, count * node.price};
}

}  // namespace epochcast::models
