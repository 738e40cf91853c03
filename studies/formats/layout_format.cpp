#include "studies/formats/layout_format.hpp"

#include <fmt/format.h>

namespace epochcast::studies {
namespace {

constexpr Count kMostDevices = 4'000'000;
constexpr Count kLargestBatch = 1'000'000'000;

void place_devices(const Input& scenario, const Platform& platform, Count default_local_batch, Layout& layout,
                   Notes& notes) {
  const Count per_node = platform.node.devices;
  Count devices = scenario.count_or("devices", 0, 1, kMostDevices);
  if (devices == 0 && !scenario.has("nodes") && scenario.has("global_batch")) {
    const Count local_batch = scenario.count_or("local_batch", default_local_batch, 1, kLargestBatch);
    const Count replicas = std::max<Count>(1, scenario.at("global_batch").count(1, kLargestBatch) / local_batch);
    devices = replicas * layout.model_parallel + layout.eval_devices;
  }
  layout.nodes = scenario.count_or("nodes", std::max<Count>(1, (devices + per_node - 1) / per_node));
  if (!scenario.has("nodes")) {
    notes.defaulted("nodes",
                    fmt::format("{}: {}", layout.nodes, devices > 0 ? "enough for the devices" : "none was stated"));
  }
  if (layout.nodes > platform.nodes) {
    scenario.fail("nodes", fmt::format("{} is more than the {} that {} has; to enlarge it, set platform.nodes",
                                       layout.nodes, platform.nodes, platform.name));
  }
  if (layout.nodes * layout.instances > platform.nodes) {
    scenario.fail("instances",
                  fmt::format("{} of {} nodes each need {} nodes, but {} has {}", layout.instances, layout.nodes,
                              layout.nodes * layout.instances, platform.name, platform.nodes));
  }
  layout.devices = devices > 0 ? devices : layout.nodes * per_node;
  if (!scenario.has("devices")) notes.defaulted("devices", fmt::format("{}: {} in a node", layout.devices, per_node));
  if (layout.devices > layout.nodes * per_node || layout.devices < layout.nodes) {
    scenario.fail("devices", fmt::format("{} contradicts {} nodes, which use from 1 to {} devices each", layout.devices,
                                         layout.nodes, per_node));
  }
  if (layout.devices * layout.instances > kMostDevices) {
    scenario.fail("nodes", fmt::format("the job has more than the limit of {} devices", kMostDevices));
  }
  if (layout.ranks() < 1)
    scenario.fail("eval_devices", fmt::format("leaves none of the {} devices to train", layout.devices));
  if (layout.ranks() % layout.model_parallel != 0) {
    scenario.fail("model_parallel",
                  fmt::format("{} does not divide the {} training devices", layout.model_parallel, layout.ranks()));
  }
}

void divide_batch(const Input& scenario, Count default_local_batch, Layout& layout, Notes& notes) {
  const Count replicas = layout.replicas();
  const Count global = scenario.count_or("global_batch", 0, 1, kLargestBatch);
  if (scenario.has("local_batch")) {
    layout.local_batch = scenario.at("local_batch").count(1, kLargestBatch);
    const Count product = layout.global_batch();
    if (global > 0 && global != product && (global % product != 0 || global / product != layout.grad_accumulation)) {
      scenario.fail("global_batch", fmt::format("{} contradicts a local_batch of {} on {} replicas, which makes {}",
                                                global, layout.local_batch, replicas, product));
    }
  } else if (global > 0) {
    if (global % replicas != 0) {
      scenario.fail("global_batch",
                    fmt::format("{} does not divide among {} replicas{}", global, replicas,
                                global < replicas ? "; model_parallel spreads a sample over several devices" : ""));
    }
    layout.local_batch = global / replicas;
    notes.defaulted("local_batch", fmt::format("{}: the global batch over {} replicas", layout.local_batch, replicas));
  } else {
    layout.local_batch = default_local_batch;
    notes.defaulted("local_batch", fmt::format("{}: usual for the workload", layout.local_batch));
  }
  if (global == 0) {
    notes.defaulted("global_batch", fmt::format("{}: the local batch on {} replicas", layout.global_batch(), replicas));
  }
}

}  // namespace

Layout parse_layout(const Input& scenario, const Platform& platform, Count default_local_batch, Notes& notes) {
  Layout layout;
  layout.eval_devices = scenario.count_or("eval_devices", 0, 0, kMostDevices);
  layout.instances = scenario.count_or("instances", 1, 1, kMostNodes);
  layout.model_parallel = scenario.count_or("model_parallel", 1, 1, kMostDevices);
  layout.grad_accumulation = scenario.count_or("grad_accumulation", 1, 1, 1024);
  layout.batchnorm_group = scenario.count_or("batchnorm_group", 1, 1, kMostDevices);
  place_devices(scenario, platform, default_local_batch, layout, notes);
  divide_batch(scenario, default_local_batch, layout, notes);
  if (layout.replicas() % layout.batchnorm_group != 0) {
    scenario.fail("batchnorm_group",
                  fmt::format("{} does not divide the {} replicas", layout.batchnorm_group, layout.replicas()));
  }
  return layout;
}

}  // namespace epochcast::studies
