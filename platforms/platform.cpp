#include "platforms/platform.hpp"

#include <fmt/format.h>

#include <limits>
#include <optional>
#include <utility>

#include "core/input/load.hpp"

namespace epochcast::platforms {
namespace {

constexpr Count kMostInNode = 1024;

Node parse_node(const Input& input) {
  input.allow({"device", "devices", "nics", "cores", "memory", "fabric", "host_bandwidth", "power", "host_power",
               "price", "accelerator"});
  Node node;
  node.device = load_device(input.at("device"));
  node.devices = input.count_or("devices", 1, 1, kMostInNode);
  node.nics = input.count_or("nics", 1, 1, kMostInNode);
  node.cores = input.count_or("cores", 0);
  node.memory = input.quantity_or("memory", Bytes(std::numeric_limits<double>::infinity()));
  if (const auto fabric = input.find("fabric")) node.fabric = parse_fabric(*fabric);
  node.host_bandwidth = input.quantity_or("host_bandwidth", kUnlimited);
  node.power = input.quantity_or("power", Watts());
  node.host_power = input.quantity_or("host_power", Watts());
  node.price = input.number_or("price", 0);
  return node;
}

void add_accelerators(const Input& input, Platform& platform) {
  input.allow({"device", "devices", "nodes", "nics", "host_bandwidth", "network"});
  platform.accelerators_per_node = input.count_or("devices", 1, 1, kMostInNode);
  Platform own;
  own.name = platform.name + "'s accelerators";
  own.calibrated_as = platform.calibrated_as + "-accelerators";
  own.nodes = input.count_or("nodes", platform.nodes, 1, platform.nodes) * platform.accelerators_per_node;
  if (own.nodes > kMostNodes) input.fail("devices", fmt::format("makes more than the limit of {} in all", kMostNodes));
  own.node.device = load_device(input.at("device"));
  own.node.memory = own.node.device.memory;
  own.node.nics = input.count_or("nics", 1, 1, kMostInNode);
  own.node.host_bandwidth = input.quantity_or("host_bandwidth", kUnlimited);
  own.network = parse_network(input.at("network"), own.nodes);
  platform.accelerators = std::make_shared<const Platform>(std::move(own));
}

/// A renamed what-if keeps the fitted terms of the machine that it extends.
std::optional<Input> name_in_calibration(const Input& platform) {
  if (platform.has("calibrated_as")) return platform.at("calibrated_as");
  const std::optional<Input> base = platform.find("extends");
  const std::optional<Input> inherited = base ? name_in_calibration(resolve(*base, "platform")) : std::nullopt;
  return inherited ? inherited : platform.find("name");
}

}  // namespace

Platform load_platform(const Input& reference) { return parse_platform(resolve(reference, "platform")); }

Platform parse_platform(const Input& input) {
  input.allow(
      {"schema", "extends", "name", "calibrated_as", "description", "sources", "nodes", "node", "network", "storage"});
  Platform platform;
  platform.name = input.text_or("name", "unnamed");
  const std::optional<Input> fitted = name_in_calibration(input);
  platform.calibrated_as = fitted ? fitted->text() : platform.name;
  platform.nodes = input.at("nodes").count(1, kMostNodes);
  platform.node = parse_node(input.at("node"));
  const Count domain = platform.node.fabric.nodes;
  if (domain > platform.nodes) {
    input.at("node").at("fabric").fail(
        "nodes",
        fmt::format("a fabric domain of {} nodes is larger than the machine, which has {}", domain, platform.nodes));
  }
  if (const auto network = input.find("network")) {
    platform.network = parse_network(*network, platform.nodes);
  } else if (platform.nodes > domain) {
    input.fail(
        "network",
        fmt::format("is missing; the machine's {} nodes need one, since its fabric joins only {} (node.fabric.nodes)",
                    platform.nodes, domain));
  }
  platform.storage = parse_storage(input, platform.network.exists());
  if (const auto accelerator = input.at("node").find("accelerator")) add_accelerators(*accelerator, platform);
  return platform;
}

}  // namespace epochcast::platforms
