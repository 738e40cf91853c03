#include "models/collectives/overheads.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace epochcast::models {
namespace {

/// The job size at which the noise term is 1.
constexpr double kReferenceNodes = 32;
/// Between groups a message waits in proportion to its size, until it is long enough to stream.
constexpr Bytes kLongestQueue{256 * 1024};

}  // namespace

LibraryEffects::LibraryEffects(const Library& library, const Platform& platform, const Calibration& calibration,
                               const std::string& version)
    : library_(library),
      calibration_(calibration),
      topology_("any-" + platform.network.topology),
      machine_("on-" + platform.calibrated_as),
      release_(version.empty() ? "" : machine_ + "-" + version) {}

const Traced& LibraryEffects::sum_of_effects(const std::string& term, const Spreads& spreads) {
  const auto [entry, fresh] = known_.try_emplace(term);
  if (!fresh) return entry->second;
  EffectSum sum(calibration_, "collectives");
  sum.add(spreads.all, {library_.name, term});
  sum.add(spreads.topology, {library_.name, topology_, term});
  sum.add(spreads.machine, {library_.name, machine_, term});
  if (!release_.empty()) sum.add(spreads.release, {library_.name, release_, term});
  return entry->second = std::move(sum).total();
}

Traced LibraryEffects::value(const Term<>& term, std::string_view subject) {
  std::string name(subject);
  if (!name.empty()) name += '.';
  return term.at(sum_of_effects(name.append(term.name), term.spreads));
}

Traced LibraryEffects::value(const Term<>& term, const Algorithm& algorithm) {
  const Spreads spreads = algorithm.op == CollectiveOp::kAllreduce
                              ? Spreads{.all = term.spreads.all, .machine = term.spreads.machine}
                              : Spreads{.topology = term.spreads.topology};
  return term.at(sum_of_effects(fmt::format("{}.{}.{}", name_of(algorithm.op), algorithm.name, term.name), spreads));
}

Traced LibraryEffects::value(const Term<>& term, Bytes size, int first, int last) {
  const double place = std::clamp<double>(std::log2(std::max(size.value(), 1.0)) / 2, first, last);
  const int below = static_cast<int>(place);
  const auto knot = [&](int power) -> const Traced& {
    return sum_of_effects(fmt::format("{}.2^{}B", term.name, 2 * power), term.spreads);
  };
  const double beyond = place - below;
  return term.at(beyond == 0 ? knot(below) : knot(below) * (1 - beyond) + knot(below + 1) * beyond);
}

Overheads::Overheads(const Library& library, const Platform& platform, const Interconnect& network,
                     LibraryEffects& effects, Call call)
    : library_(library),
      platform_(platform),
      network_(network),
      effects_(effects),
      offloaded_(call.protocol.offloaded),
      per_domain_(call.team.per_domain) {
  if (library.ideal) return;
  const Protocol& protocol = call.protocol;
  using namespace collective_term;
  const auto of_protocol = [&](const Term<>& term) { return effects.value(term, protocol.name); };
  const auto of_algorithm = [&](const Term<>& term) { return effects.value(term, call.algorithm); };
  const double doublings = std::log2(static_cast<double>(call.team.nodes()) / kReferenceNodes);

  launch_ = protocol.launch * (of_protocol(kLaunch) * of_algorithm(kAlgorithmLaunch));
  local_step_ = protocol.local_step * of_protocol(kLocalStep);
  network_step_ = protocol.network_step *
                  (of_protocol(kNetworkStep) * of_algorithm(kAlgorithmStep) * exp(effects.value(kNoise) * doublings));
  if (offloaded_) return;
  gap_ = protocol.gap * (of_protocol(kGap) * of_algorithm(kAlgorithmGap));
  if (network.staged()) staging_ = library.staging * effects.value(kStaging);

  Traced loss = protocol.network_loss * of_protocol(kNetworkLoss) * of_algorithm(kAlgorithmLoss);
  // Links between groups also carry other jobs, and routes on them collide.
  const double beyond_group =
      1 - static_cast<double>(platform.network.nodes_per_group) / static_cast<double>(call.team.nodes());
  if (platform.network.exists() && !platform.network.is_grid() && beyond_group > 0) {
    loss += beyond_group * effects.value(kCongestion) * of_algorithm(kAlgorithmCongestion);
    queueing_ = beyond_group * effects.value(kQueueing) * of_algorithm(kAlgorithmQueueing);
  }
  network_efficiency_ = protocol.payload / (1 + loss);
  if (library.host_buffers) {
    copy_factor_ = effects.value(kCopyRate);
  } else {
    fabric_efficiency_ = protocol.payload / (1 + protocol.fabric_loss * of_protocol(kFabricLoss));
  }

  const CollectiveOp op = call.algorithm.op;
  const bool adds = op == CollectiveOp::kAllreduce || op == CollectiveOp::kReduce || op == CollectiveOp::kReduceScatter;
  if (adds && library.reduce_rate < kUnlimited) {
    seconds_per_added_byte_ = effects.value(kAdding) * of_algorithm(kAlgorithmAdding) *
                              effects.value(kAddingBySize, call.buffer, 7, 14) / library.reduce_rate.value();
  }
  if (adds && library.scratch_rate < kUnlimited) {
    launch_ += call.buffer / library.scratch_rate *
               (of_algorithm(kAlgorithmScratch) * effects.value(kScratchBySize, call.buffer, 11, 14));
  }
}

Latency Overheads::latency(double hops, Bytes size, bool streamed) const {
  if (hops == 0) return {.fabric = offloaded_ ? Seconds() : network_.latency(0), .software = local_step_};
  if (offloaded_) return {.network = platform_.network.hop_latency * hops, .software = network_step_};
  if (library_.ideal) return {.network = network_.latency(hops)};
  return {.network = network_.latency(hops),
          .software = staging_ + network_step_ * effects_.value(streamed ? collective_term::kStreamBySize
                                                                         : collective_term::kStepBySize,
                                                                size, 1, 10),
          .queueing = std::min(size, kLongestQueue) / network_.capacity(LinkRole::kNic) * queueing_};
}

Rate Overheads::rate(LinkRole role, bool striped) const {
  const Bandwidth capacity = network_.capacity(role);
  if (role == LinkRole::kMemoryCopy && library_.copy_rate < capacity) return library_.copy_rate * copy_factor_;
  if (capacity == kUnlimited || role == LinkRole::kMemoryCopy || role == LinkRole::kHost) return capacity;
  if (role == LinkRole::kFabric && striped && platform_.node.fabric.kind == "direct") {
    // Rings in several orders use every link between the devices that take part, and no other.
    const Count links = std::clamp<Count>(per_domain_ - 1, 1, network_.fabric_peers());
    return network_.capacity(LinkRole::kFabricPair) * links * fabric_efficiency_;
  }
  return capacity *
         (role == LinkRole::kFabric || role == LinkRole::kFabricPair ? fabric_efficiency_ : network_efficiency_);
}

}  // namespace epochcast::models
