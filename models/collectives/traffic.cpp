#include "models/collectives/traffic.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fold/memo.hpp"
#include "core/parallel.hpp"
#include "models/collectives/pipeline_fold.hpp"
#include "models/collectives/traffic_tally.hpp"

namespace epochcast::models {
namespace {

constexpr std::size_t kRememberedFolds = 8192;
/// An all-to-all of more messages than this is folded from a sample of its steps.
constexpr Count kMostRoutedMessages = 1 << 20;
constexpr Count kFewestSampledShifts = 8;

FoldedRound fold_round(Router& router, const Round& round) {
  check_interrupt();
  const Count ranks = router.team_size() * router.copies();
  const Count distinct = round.order == Round::kAlike ? 1 : round.steps;
  const Count taken = std::min(distinct, std::max(kFewestSampledShifts, kMostRoutedMessages / ranks));
  const double stands_for = static_cast<double>(distinct) / static_cast<double>(taken);
  const bool through_switch = round.action == Action::kFabricAdd || round.action == Action::kNetworkAdd;
  FoldedRound folded{.sampled = taken < distinct ? taken : 0};
  TrafficTally tally;
  for (Count i = 0; i < taken; ++i) {
    // One step from each stretch, at a place that no power of two or axis length repeats.
    const double place = taken < distinct ? std::fmod(static_cast<double>(i + 1) * std::numbers::phi, 1.0) : 0;
    round.messages(static_cast<Count>((static_cast<double>(i) + place) * stands_for), [&](const Send& m) {
      for (Count copy = 0; copy < router.copies(); ++copy) {
        tally.add(router.rank(copy, m.from), router.rank(copy, through_switch ? m.from : m.to),
                  router.route(copy, m.from, m.to, round.action, round.lanes > 0));
      }
    });
    if (round.order != Round::kAtOnce) folded.steps[tally.take(1, round.relayed)] += stands_for;
  }
  if (round.order == Round::kAtOnce) folded.steps[tally.take(stands_for)] = 1;
  return folded;
}

}  // namespace

Router::Router(const Interconnect& network, const Placement& placement, RankGroups groups)
    : network_(network),
      placement_(placement),
      groups_(groups),
      copies_(placement.instances() * placement.layout().ranks / groups.size),
      structure_(fmt::format("{}|{}|{} {}|", network.structure(), placement.structure(), groups.size, groups.stride)) {}

const Path& Router::route(Count copy, Count from, Count to, Action action, bool striped) {
  if (endpoints_.empty()) endpoints_ = placement_.endpoints();
  const Endpoint source = endpoints_[static_cast<std::size_t>(rank(copy, from))];
  const Endpoint target = endpoints_[static_cast<std::size_t>(rank(copy, to))];
  if (action == Action::kCopy || action == Action::kAdd) {
    network_.route(source, target, path_, striped);
  } else {
    network_.route_through_switch(source, target, action == Action::kFabricAdd, path_);
  }
  return path_;
}

std::shared_ptr<const FoldedRound> Router::fold(const Round& round) {
  static Memo<FoldedRound> memo(kRememberedFolds);
  return memo.get(structure_ + round.pattern + (round.lanes > 0 ? "|striped" : ""),
                  [&] { return fold_round(*this, round); });
}

std::shared_ptr<const FoldedPipeline> Router::fold(const Pipeline& pipeline) {
  static Memo<FoldedPipeline> memo(kRememberedFolds);
  const std::string key =
      fmt::format("{}{}|{:d}{:d}", structure_, pipeline.pattern, pipeline.action == Action::kAdd, pipeline.lanes > 0);
  return memo.get(key, [&] { return fold_pipeline(*this, pipeline); });
}

}  // namespace epochcast::models
