#include "models/run/economy.hpp"

#include <fmt/format.h>

namespace epochcast::models {
namespace {

Watts node_power(const Node& node, Notes& notes) {
  const bool known = node.device.power.value() > 0;
  const Watts devices = node.devices * (known ? node.device.power : Watts(300));
  if (node.power.value() > 0) {
    if (known && node.power < devices) {
      notes.warn(fmt::format(
          "platform.node.power is {}, but the node's devices alone take {}; a stated host_power would follow them",
          to_text(node.power), to_text(devices)));
    }
    return node.power;
  }
  const bool host_known = node.host_power.value() > 0;
  const Watts power = devices + (host_known ? node.host_power : 0.3 * devices);
  notes.defaulted("platform.node.power",
                  fmt::format("{}: {} and {}", to_text(power),
                              known ? "the devices' power" : "a placeholder of 300 W for each device",
                              host_known ? "the host's" : "30% for the host"));
  return power;
}

}  // namespace

Economy economy(const Prices& prices, const Node& node, Count nodes, Notes& notes) {
  constexpr Seconds kHour{3600};
  constexpr Seconds kYear{365.25 * 86400};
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
  const Watts drawn = node_power(node, notes) * nodes * prices.pue;
  const auto count = static_cast<double>(nodes);
  return {drawn, count * node_hour + kwh * (drawn / Watts(1000)), count * node.price};
}

}  // namespace epochcast::models
