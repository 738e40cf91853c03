#include "models/run/data_spec.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace epochcast::models {
namespace {

/// The share of a node's memory that is left for data beside the system and the framework.
constexpr double kSpareMemory = 0.8;

/// What one node can hold in that place. Zero where the platform has none.
Bytes room_in(Staging place, const Scenario& scenario) {
  const StorageSpec& storage = scenario.platform.storage;
  const Count nodes = scenario.layout.nodes * scenario.layout.instances;
  if (place == Staging::kRam) return scenario.platform.node.memory;
  if (place == Staging::kBurstBuffer) return storage.burst_buffer ? storage.burst_buffer->capacity / nodes : Bytes();
  return storage.local ? storage.local->capacity / std::min(storage.local->shared_by, nodes) : Bytes();
}

Staging usual_staging(const Scenario& scenario, Bytes per_node, Notes& notes) {
  const bool in_memory = per_node <= kSpareMemory * room_in(Staging::kRam, scenario);
  const bool on_drive = per_node <= room_in(Staging::kLocalSsd, scenario);
  notes.defaulted("staging",
                  fmt::format(fmt::runtime(in_memory  ? "ram: a node's {} fit in its memory"
                                           : on_drive ? "local-ssd: a node's {} fit there, and not in its memory"
                                                      : "none: a node has no room for its {}"),
                              to_text(per_node)));
  return in_memory ? Staging::kRam : on_drive ? Staging::kLocalSsd : Staging::kNone;
}

void check_fit(const Scenario& scenario, Staging place, Bytes per_node) {
  const Bytes room = room_in(place, scenario);
  if (per_node <= room) return;
  const std::string_view name = kStagingNames[static_cast<std::size_t>(place)];
  if (room.value() == 0) {
    scenario.input.fail("staging", fmt::format("{} has no storage.{} for {}", scenario.platform.name,
                                               place == Staging::kBurstBuffer ? "burst_buffer" : "local", name));
  }
  scenario.input.fail("staging",
                      fmt::format("the data does not fit in {}: a node needs {} and has {}, so it is over by {} "
                                  "({} over the {} nodes); use more nodes, ram-cache or none",
                                  name, to_text(per_node), to_text(room), to_text(per_node - room),
                                  to_text((per_node - room) * scenario.layout.nodes), scenario.layout.nodes));
}

}  // namespace

std::string rules_of(const Input& scenario) {
  static constexpr std::array<std::string_view, 4> kRules{"v0.7", "v1.0", "v2.0", "v3.0"};
  const std::optional<Input> rules = scenario.find("rules");
  return std::string(rules ? kRules[rules->choice(kRules)] : "v2.0");
}

DataSpec parse_data(const Scenario& scenario, Bytes device_memory_used, Notes& notes) {
  const Input& input = scenario.input;
  const Layout& layout = scenario.layout;
  const Input records = scenario.workload->source.find("data").value_or(Input());
  records.allow({"compression_ratio", "samples_per_file", "label_size", "replicated"});
  DataSpec data;
  data.sample = scenario.workload->sample_size + records.quantity_or("label_size", Bytes(), Sign::kNotNegative);
  data.compression_ratio = records.number_or("compression_ratio", 1);
  data.samples_per_file = records.number_or("samples_per_file", 1);
  data.compressed = input.has("compression") && input.at("compression").choice({"none", "gzip"}) == 1;
  if (data.compressed && !records.has("compression_ratio")) {
    notes.warn("the workload states no data.compression_ratio, so compression costs its decoding and saves nothing");
  }
  data.broadcast = input.flag_or("broadcast_staging", false);

  // Each device of a replica reads the whole sample, but a node holds no more than the whole set.
  const double copies = input.number_or("data_copies", 1);
  const double nodes_in_replica =
      std::ceil(static_cast<double>(layout.model_parallel) / static_cast<double>(layout.ranks_per_node()));
  const double share = records.flag_or("replicated", false)
                           ? 1
                           : std::min(1.0, copies * nodes_in_replica / static_cast<double>(layout.nodes));
  data.samples_per_node = share * static_cast<double>(scenario.train_samples + scenario.eval_samples);
  const Bytes per_node = data.samples_per_node * data.stored_sample();

  const std::optional<Input> staging = input.find("staging");
  data.staging =
      staging ? static_cast<Staging>(staging->choice(kStagingNames)) : usual_staging(scenario, per_node, notes);
  // From v3.0 the clock may start with the data on any durable storage, but not in memory.
  data.timed = input.flag_or("staging_timed", rules_of(input) != "v3.0" || data.staging == Staging::kRam);
  if (!input.has("rules")) notes.defaulted("rules", rules_of(input) + ": staging counts in the time to train");
  if (data.staging == Staging::kLocalTmp) {
    data.staging = per_node <= room_in(Staging::kLocalSsd, scenario) ? Staging::kLocalSsd : Staging::kRam;
  }
  if (data.copied()) check_fit(scenario, data.staging, per_node);
  // The page cache serves its share of a local drive. Samples are drawn at random, so that share is the hit rate.
  if ((data.cached() || data.staging == Staging::kLocalSsd) && per_node.value() > 0) {
    const Node& node = scenario.platform.node;
    const Bytes room = data.staging == Staging::kGpuCache
                           ? (node.device.memory - device_memory_used) * layout.ranks_per_node()
                           : kSpareMemory * node.memory;
    data.cached_share = std::min(1.0, room / per_node);
    if (data.cached() && data.cached_share < 1) {
      notes.warn(
          fmt::format("the cache holds {:.0f}% of the data; the rest is read from the file system in every epoch",
                      100 * data.cached_share));
    }
  }
  return data;
}

}  // namespace epochcast::models
