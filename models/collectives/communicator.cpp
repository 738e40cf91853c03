#include "models/collectives/communicator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "models/collectives/planner.hpp"

namespace epochcast::models {

struct Communicator::State {
  static constexpr Count kMostChannelEnds = 8'000'000;

  /// An algorithm and protocol, with what they would cost.
  struct Choice {
    NamedAlgorithm named;
    const Protocol* protocol;
    FoldedCollective folded;
  };

  const Platform& platform;
  const Library& library;
  Interconnect network;
  Placement placement;
  LibraryEffects effects;
  bool exhaustive;
  Notes& notes;
  std::map<std::tuple<CollectiveOp, double, std::string, Count, Count, Shape>, CollectivePlan> plans;

  [[nodiscard]] RankGroups groups_of(const CollectiveCall& call) const {
    const Count ranks = placement.layout().ranks;
    const RankGroups groups = call.groups.size == 0 ? RankGroups{ranks, 1} : call.groups;
    if (groups.size < 1 || groups.stride < 1 || ranks % (groups.size * groups.stride) != 0) {
      throw InputError(fmt::format("ranks: {} do not divide into groups of {} that lie {} apart", ranks, groups.size,
                                   groups.stride));
    }
    return groups;
  }

  [[nodiscard]] Team team_of(const CollectiveCall& call) const {
    const RankGroups groups = groups_of(call);
    Team team{.size = groups.size,
              .per_node = placement.members_per_node(groups),
              .box = placement.box(groups),
              .mesh = call.grid.empty() ? Shape{groups.size} : call.grid,
              .fabric_adds = platform.node.fabric.in_network_reduction && !library.host_buffers,
              .network_adds = platform.network.in_network_reduction,
              .barrier_hardware = std::any_of(library.protocols.begin(), library.protocols.end(),
                                              [](const Protocol& protocol) { return protocol.offloaded; }),
              .channels = library.channels,
              .chains = library.chains,
              .near_first = library.near_first};
    if (volume(team.mesh) != team.size) {
      throw InputError(fmt::format("shape: a halo over {} needs {} ranks, not {}", box_text(team.mesh),
                                   volume(team.mesh), team.size));
    }
    if (team.channels && team.nodes() > 1)
      team.lanes =
          team.per_node % network.rails() == 0 ? network.rails() : std::min(team.per_node, platform.node.devices);
    if (placement.instances() * placement.layout().ranks > kMostChannelEnds / team.lanes) {
      throw InputError(fmt::format("ranks: {} on {} channels each are past the limit of {} in all",
                                   placement.layout().ranks, team.lanes, kMostChannelEnds));
    }
    return team;
  }

  [[nodiscard]] std::string lacks(const Algorithm& algorithm, const Team& team, Bytes buffer) const {
    if (library.protocols_for(algorithm.name, buffer).empty()) return "a smaller buffer";
    if (algorithm.op == CollectiveOp::kAllreduce && algorithm.name.ends_with("ring") &&
        buffer < library.element * team.size) {
      return "an element for each rank";
    }
    return std::string(algorithm.lacks(team));
  }

  /// Calls `use` with the costing of this algorithm under each of these protocols.
  template <class Use>
  void cost(NamedAlgorithm named, const std::vector<const Protocol*>& protocols, Team team, Bytes buffer,
            Router& router, const Use& use) {
    team.k = named.k;
    const Algorithm& algorithm = *named.algorithm;
    const Schedule schedule = algorithm.build(team);
    for (const Protocol* protocol : protocols) {
      const Overheads overheads(library, platform, network, effects, {algorithm, *protocol, buffer, team});
      use(Costing{schedule, router, overheads, buffer, library.segment(algorithm.name, buffer)}, protocol);
    }
  }

  std::optional<Choice> fastest(const std::vector<NamedAlgorithm>& candidates, const Team& team, Bytes buffer,
                                Router& router) {
    std::optional<Choice> best;
    for (const NamedAlgorithm& named : candidates) {
      if (!lacks(*named.algorithm, team, buffer).empty()) continue;
      cost(named, library.protocols_for(named.algorithm->name, buffer), team, buffer, router,
           [&](const Costing& costing, const Protocol* protocol) {
             const Seconds to_beat = best ? best->folded.estimate : Seconds(std::numeric_limits<double>::infinity());
             if (auto folded = fold_collective(costing, to_beat)) best = {named, protocol, std::move(*folded)};
           });
    }
    return best;
  }

  Choice library_choice(const CollectiveCall& call, const Team& team, Router& router) {
    for (const DefaultRule& rule : library.defaults) {
      if (rule.op != call.op || team.size > rule.most_ranks || call.bytes > rule.up_to ||
          call.bytes > rule.up_to_per_rank * team.size) {
        continue;
      }
      if (auto choice = fastest(rule.algorithms, team, call.bytes, router)) {
        if (!rule.caveat.empty()) notes.warn(fmt::format("{}; {} ran instead", rule.caveat, choice->named.name()));
        return std::move(*choice);
      }
    }
    throw InputError(fmt::format("{} has no {} that ends in a finite time here", library.name, name_of(call.op)));
  }

  Choice choose(const CollectiveCall& call, const Team& team, Router& router) {
    if (call.algorithm == "default") return library_choice(call, team, router);
    const NamedAlgorithm wanted = find_algorithm(call.op, call.algorithm);
    if (auto choice = fastest({wanted}, team, call.bytes, router)) return std::move(*choice);
    const std::string lacking = lacks(*wanted.algorithm, team, call.bytes);
    if (lacking.empty()) throw InputError(fmt::format("{} does not end in a finite time here", wanted.name()));
    const std::string refusal =
        fmt::format("{} needs {}, and this is {} on {} ranks{}", wanted.name(), lacking, to_text(call.bytes), team.size,
                    team.box.empty() ? "" : " in " + box_text(team.box));
    if (library.ideal) throw InputError("algorithm: " + refusal);
    Choice choice = library_choice(call, team, router);
    notes.warn(fmt::format("{}; {} ran {} instead", refusal, library.name, choice.named.name()));
    return choice;
  }

  /// Whether a pipeline of several segments may have edges of different levels on one link. A real library's interval
  /// is far wider than the fold's error on a compact job, so there only a scattered one counts.
  [[nodiscard]] bool folds_roughly(const Choice& choice, const Team& team) const {
    const auto& stages = choice.folded.stages;
    if (std::none_of(stages.begin(), stages.end(),
                     [](const Stage& stage) { return stage.name.ends_with("steady slot"); }))
      return false;
    const std::string& placed = placement.layout().placement;
    if (placed == "random" || placed == "cyclic") return true;
    const std::string_view name = choice.named.algorithm->name;
    return library.ideal && !name.starts_with("trinaryx") &&
           (team.per_node > 1 || platform.network.is_grid() || name == "tree" || name == "binary");
  }

  CollectivePlan make_plan(const CollectiveCall& call) {
    const Team team = team_of(call);
    if (team.size == 1) {
      return {share(Plan()), call.algorithm == "default" ? "none" : find_algorithm(call.op, call.algorithm).name(), ""};
    }
    const RankGroups groups = groups_of(call);
    // A halo's neighbours are the program's own, so it keeps the order of the ranks.
    const Placement seen = call.op == CollectiveOp::kHalo ? placement : placement.by_coordinates(groups);
    Router router(network, seen, groups);
    const Choice choice = choose(call, team, router);
    CollectivePlan made{nullptr, choice.named.name(), library.protocols.size() > 1 ? choice.protocol->name : ""};
    if (exhaustive) {
      cost(choice.named, {choice.protocol}, team, call.bytes, router,
           [&](const Costing& costing, const Protocol* /*protocol*/) { made.plan = share(exhaustive_plan(costing)); });
      return made;
    }
    if (choice.folded.sampled > 0) {
      notes.warn(fmt::format(
          "the {} on {} ranks has too many messages to route; its link loads are estimated from {} of its {} shifts",
          name_of(call.op), team.size, choice.folded.sampled, team.size - 1));
    }
    if (folds_roughly(choice, team)) {
      notes.warn(fmt::format("the {} pipeline is folded approximately and may differ by over 2% from --exhaustive",
                             made.algorithm));
    }
    made.plan = share(folded_plan(choice.folded));
    return made;
  }
};

Communicator::Communicator(const Platform& platform, const JobLayout& layout, const Library& library,
                           const Calibration& calibration, bool exhaustive, Notes& notes, const std::string& version) {
  state_ = std::make_unique<State>(State{platform,
                                         library,
                                         Interconnect(platform, library.host_buffers),
                                         Placement(platform, layout),
                                         LibraryEffects(library, platform, calibration, version),
                                         exhaustive,
                                         notes,
                                         {}});
}

Communicator::Communicator(Communicator&&) noexcept = default;
Communicator::~Communicator() = default;

CollectivePlan Communicator::plan(const CollectiveCall& call) {
  auto key = std::tuple(call.op, call.bytes.value(), call.algorithm, call.groups.size, call.groups.stride, call.grid);
  if (const auto found = state_->plans.find(key); found != state_->plans.end()) return found->second;
  return state_->plans.emplace(std::move(key), state_->make_plan(call)).first->second;
}

std::string Communicator::lacks(const CollectiveCall& call) const {
  if (call.algorithm == "default") return "";
  return state_->lacks(*find_algorithm(call.op, call.algorithm).algorithm, state_->team_of(call), call.bytes);
}

const std::string& Communicator::library() const { return state_->library.name; }
const JobLayout& Communicator::layout() const { return state_->placement.layout(); }

}  // namespace epochcast::models
