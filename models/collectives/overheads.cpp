#include "models/collectives/overheads.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace epochcast::models {
namespace {

using Spread = LibraryEffects::Spread;

constexpr Spread kTimeSpread{0.5, 0.3, 0.3, 0.15};
constexpr Spread kLossSpread{0.7, 0.5, 0.5, 0};
constexpr Spread kSizeSpread{0, 0.25, 0.25, 0};
constexpr Spread kNoiseSpread{0.02, 0, 0.02, 0};

/// The job size at which the noise term is 1.
constexpr double kReferenceNodes = 32;
/// The prior of the time lost between groups, for each unit of time spent sending.
constexpr double kCongestion = 0.15;
/// Between groups a message waits in proportion to its size, until it is long enough to stream.
constexpr Bytes kLongestQueue{256 * 1024};

}  // namespace

LibraryEffects::LibraryEffects(const Library& library, const Platform& platform, const Calibration& calibration,
                               std::string version)
    : library_(library), platform_(platform), calibration_(calibration), version_(std::move(version)) {}

const Traced& LibraryEffects::effect(const std::string& term, Spread spread) {
  const auto [entry, fresh] = known_.try_emplace(term);
  Traced& sum = entry->second;
  if (!fresh) return sum;
  const std::string stem = "collectives." + library_.name + ".";
  const auto add = [&](const std::string& scope, double sd) {
    if (sd > 0) sum += calibration_.effect(stem + scope + term, sd);
  };
  add("", spread.library);
  add("any-" + platform_.network.topology + ".", spread.topology);
  add("on-" + platform_.calibrated_as + ".", spread.machine);
  if (!version_.empty()) add("on-" + platform_.calibrated_as + "-" + version_ + ".", spread.version);
  return sum;
}

Traced LibraryEffects::curve(std::string_view term, Bytes size, int first, int last, Spread spread) {
  const double place = std::clamp<double>(std::log2(std::max(size.value(), 1.0)) / 2, first, last);
  const int below = static_cast<int>(place);
  const auto knot = [&](int power) -> const Traced& {
    return effect(fmt::format("{}.2^{}B", term, 2 * power), spread);
  };
  const double beyond = place - below;
  return beyond == 0 ? knot(below) : knot(below) * (1 - beyond) + knot(below + 1) * beyond;
}

Overheads::Overheads(const Library& library, const Platform& platform, const Interconnect& network,
                     LibraryEffects& effects, Call call)
    : library_(library),
      platform_(platform),
      network_(network),
      effects_(effects),
      offloaded_(call.protocol.offloaded),
      per_node_(call.team.per_node) {
  if (library.ideal) return;
  const Protocol& protocol = call.protocol;
  const auto of_protocol = [&](const char* term, Spread spread) {
    return effects.effect(protocol.name + term, spread);
  };
  const std::string algorithm = fmt::format("{}.{}", name_of(call.algorithm.op), call.algorithm.name);
  // Only all-reduce is measured widely enough to tell machines apart, or to say what holds on every topology.
  const bool allreduce = call.algorithm.op == CollectiveOp::kAllreduce;
  const auto of_algorithm = [&](const char* term, double sd, double machine_sd = 0) {
    return effects.effect(algorithm + term, allreduce ? Spread{sd, 0, machine_sd, 0} : Spread{0, sd, 0, 0});
  };
  const double doublings = std::log2(static_cast<double>(call.team.nodes()) / kReferenceNodes);

  const Traced step = of_algorithm(".step", 0.5, 0.3);
  launch_ = protocol.launch * exp(of_protocol(".launch", kTimeSpread) + of_algorithm(".launch", 1));
  local_step_ = protocol.local_step * exp(of_protocol(".local_step", kTimeSpread));
  network_step_ = protocol.network_step * exp(of_protocol(".network_step", kTimeSpread) + step +
                                              effects.effect("noise", kNoiseSpread) * doublings);
  if (offloaded_) return;
  gap_ = protocol.gap * exp(of_protocol(".gap", kTimeSpread) + of_algorithm(".gap", allreduce ? 0.7 : 1.5));
  if (network.staged()) staging_ = library.staging * exp(effects.effect("staging", kTimeSpread));

  Traced loss =
      protocol.network_loss * exp(of_protocol(".network_loss", kLossSpread) + of_algorithm(".loss", 0.7, 0.5));
  // Links between groups also carry other jobs, and routes on them collide.
  const double beyond_group =
      1 - static_cast<double>(platform.network.nodes_per_group) / static_cast<double>(call.team.nodes());
  if (!platform.network.is_grid() && beyond_group > 0) {
    const auto shared = [&](const char* term) { return allreduce ? of_algorithm(term, 0.7, 1) : Traced(); };
    loss += kCongestion * beyond_group * exp(effects.effect("congestion", kLossSpread) + shared(".congestion"));
    queueing_ = beyond_group * exp(effects.effect("queueing", {0.7, 0.7, 1, 0}) + shared(".queueing"));
  }
  network_efficiency_ = protocol.payload / (1 + loss);
  if (library.host_buffers) {
    copy_factor_ = exp(effects.effect("copy_rate", kTimeSpread));
  } else {
    fabric_efficiency_ =
        protocol.payload / (1 + protocol.fabric_loss * exp(of_protocol(".fabric_loss", {0.5, 0, 0.3, 0})));
  }

  const CollectiveOp op = call.algorithm.op;
  const bool adds = allreduce || op == CollectiveOp::kReduce || op == CollectiveOp::kReduceScatter;
  if (adds && library.reduce_rate < kUnlimited) {
    seconds_per_added_byte_ = exp(effects.effect("adding", kTimeSpread) + of_algorithm(".adding", 0.4) +
                                  effects.curve("adding", call.buffer, 7, 14, kSizeSpread)) /
                              library.reduce_rate.value();
  }
  if (adds && library.scratch_rate < kUnlimited) {
    launch_ += call.buffer / library.scratch_rate *
               exp(of_algorithm(".scratch", 1.5) + effects.curve("scratch", call.buffer, 11, 14, {0, 1.5, 0, 0}));
  }
}

Duration Overheads::latency(double hops, Bytes size, bool streamed) const {
  if (offloaded_) return hops == 0 ? local_step_ : platform_.network.hop_latency * hops + network_step_;
  if (hops == 0) return network_.latency(0) + local_step_;
  if (library_.ideal) return network_.latency(hops);
  const Duration queued = std::min(size, kLongestQueue) / network_.capacity(LinkRole::kNic) * queueing_;
  return network_.latency(hops) + staging_ + queued +
         network_step_ * exp(effects_.curve(streamed ? "stream" : "step", size, 1, 10, kSizeSpread));
}

Rate Overheads::rate(LinkRole role, bool striped) const {
  const Bandwidth capacity = network_.capacity(role);
  if (role == LinkRole::kMemoryCopy && library_.copy_rate < capacity) return library_.copy_rate * copy_factor_;
  if (capacity == kUnlimited || role == LinkRole::kMemoryCopy || role == LinkRole::kHost) return capacity;
  if (role == LinkRole::kFabric && striped && platform_.node.fabric.kind == "direct") {
    // Rings in several orders use every link between the devices that take part, and no other.
    const Count links = std::clamp<Count>(per_node_ - 1, 1, std::max<Count>(1, platform_.node.devices - 1));
    return network_.capacity(LinkRole::kFabricPair) * links * fabric_efficiency_;
  }
  return capacity *
         (role == LinkRole::kFabric || role == LinkRole::kFabricPair ? fabric_efficiency_ : network_efficiency_);
}

}  // namespace epochcast::models
