#include "models/lowering/lowering.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "models/lowering/plan_writer.hpp"

namespace epochcast::models {
namespace {

/// The activities that an exhaustive plan lists for single ranks. Beyond them, one rank stands for its class again.
constexpr double kMostRankActivities = 600'000;
/// An exhaustive plan takes further iterations, to settle and to average, while it stays within so many activities and
/// messages: the first where they are needed, and the second where they merely help.
constexpr double kAffordableWork = 1'500'000;
constexpr double kCheapWork = 60'000;

/// The activities of one iteration, if each rank has its own.
double activities_of(std::span<const RoutedTask> tasks, const JobMachine& machine) {
  double sum = 0;
  for (const RoutedTask& listed : tasks) {
    const RoutedTask& task = listed.done_as();
    if (const auto* loop = std::get_if<work::Loop>(&task.task->work)) {
      sum += 1 + std::min<double>(loop->repeats, kMostListedTasks) * activities_of(task.body, machine);
      continue;
    }
    double flows = 0;
    for (const RoutedLeg& leg : task.legs) {
      for (const RoutedFlow& flow : leg.flows) flows += static_cast<double>(flow.routes.size());
    }
    sum += task.messages ? 1 : std::max<double>(flows, machine.ranks(task.task->site, task.task->ranks));
  }
  return sum;
}

/// Makes one flow of those of all ranks, which loads every link as they did together.
void merge_ranks(std::vector<RoutedTask>& tasks) {
  for (RoutedTask& task : tasks) {
    merge_ranks(task.body);
    for (RoutedLeg& leg : task.legs) {
      for (RoutedFlow& flow : leg.flows) {
        std::map<ResourceId, std::uint32_t> weights;
        for (const Route& route : flow.routes) {
          for (const auto& [resource, weight] : route) weights[resource] += weight;
        }
        flow.routes = {{}};
        flow.routes_per_rank = 1;
        for (const auto& [resource, weight] : weights) flow.routes[0].push_back({resource, weight});
      }
    }
  }
}

/// Lowers one graph into one plan, in one detail.
class Lowering {
 public:
  Lowering(const JobGraph& graph, JobMachine& machine, Detail detail, std::uint64_t seed, bool pipelined)
      : graph_(graph),
        machine_(machine),
        detail_(detail),
        seed_(seed),
        table_(plan_, machine),
        routed_(route_graph(graph, pipelined, machine, table_, detail)) {}

  /// The plan whose length is one iteration in the steady state.
  LoweredJob steady_state(const PlanRef& explanation) && {
    const bool random =
        detail_ == Detail::kEveryRank && graph_.variation && !graph_.variation->jitter.law.is_constant();
    const auto [warm_up, timed] =
        detail_ == Detail::kFolded ? std::pair{graph_.warm_up, Count{1}} : iterations_for(random);
    // Work that runs ahead must have something to meet until the timed iterations are over.
    const Count cool_down = warm_up > 0 ? longest_lag() : 0;
    choose_by_rank(warm_up + timed + cool_down);
    if (detail_ == Detail::kEveryRank && graph_.variation) {
      for (const Count steps : {warm_up, timed, cool_down}) {
        std::ranges::move(draw_factors(graph_.variation->jitter, steps, seed_ + factors_.size(), by_rank_),
                          std::back_inserter(factors_));
      }
    }
    std::vector<PlanWriter::Iteration> iterations = write(warm_up + timed + cool_down);
    iterations.resize(warm_up + timed);

    const double each = 1 / static_cast<double>(timed);
    Reading period{{{iterations.back().end, each}}};
    if (warm_up > 0) period.terms.push_back({iterations[warm_up - 1].end, -each});
    for (const auto& [stretch, times] : graph_.unlisted) {
      for (const Reading::Term& term : mean_of({&stretch, 1}, std::span(iterations).subspan(warm_up)).terms)
        period.terms.push_back({term.activity, term.factor * times});
    }
    plan_.read(std::move(period));
    for (const auto& stretches : graph_.readings)
      plan_.read(mean_of(stretches, std::span(iterations).subspan(warm_up)));

    LoweredJob job{finish(explanation), routed_.doubt + loop_doubt_, {}, warm_up > 0};
    for (Count i = std::max<Count>(0, warm_up - 1); random && i < std::ssize(iterations); ++i) {
      job.sampled_ends.push_back(iterations[i].end);
    }
    return job;
  }

  /// The plan whose length is that of so many iterations.
  ///
  /// A full pipeline repeats itself every `window` iterations. So a long one is listed for a whole number of windows
  /// fewer, and each of the rest takes the mean time of a stretch before it starts to drain.
  LoweredJob repeated(Count repeats, const PlanRef& explanation) && {
    const Count window = graph_.window.value_or(1);
    const Count stretch = window * std::max<Count>(4, 32 / window);
    const Count listed =
        detail_ == Detail::kFolded ? std::min(repeats, 2 * stretch + window + repeats % window) : repeats;
    choose_by_rank(listed);
    const std::vector<PlanWriter::Iteration> iterations = write(listed);
    Reading whole{{{iterations.back().end}}};
    if (listed < repeats) {
      const double stretches = static_cast<double>(repeats - listed) / static_cast<double>(stretch);
      const Count last = listed - 1 - window;
      whole.terms.insert(whole.terms.end(),
                         {{iterations[last].end, stretches}, {iterations[last - stretch].end, -stretches}});
    }
    plan_.read(std::move(whole));
    return {finish(explanation), routed_.doubt * repeats + loop_doubt_ * repeats / listed};
  }

 private:
  /// The iterations to warm up and to time, with every rank.
  [[nodiscard]] std::pair<Count, Count> iterations_for(bool random) const {
    // A queue whose traffic meets that of its consumer fills or drains slowly where the two are nearly in balance.
    // It gets so many iterations for each of its places.
    constexpr double kSettling = 8, kFewestDraws = 4, kMostDraws = 128, kDrawsForUnitSpread = 400;
    const double activities = activities_of(routed_.tasks, machine_);
    const double work = activities + routed_.messages;
    const double affordable = std::min(kAffordableWork / work, kMostRankActivities / activities);
    double timed = 1;
    if (random) {
      const double needed = std::min(kDrawsForUnitSpread * graph_.variation->jitter.law.sd(), affordable / 2);
      timed = std::clamp(std::max(needed, std::min(kCheapWork / work, kMostDraws / 4)),
                         affordable < kFewestDraws ? 2 : kFewestDraws, kMostDraws);
    }
    const double settling =
        carries_shared_traffic() ? std::clamp(affordable - timed - longest_lag(), 1.0, kSettling * longest_lag()) : 0;
    return {std::max(graph_.warm_up, static_cast<Count>(settling)), static_cast<Count>(timed)};
  }

  [[nodiscard]] Count longest_lag() const {
    Count longest = 0;
    for (const Task& task : graph_.tasks()) {
      for (const Dependency& on : task.after) longest = std::max(longest, on.lag);
    }
    return longest;
  }

  /// Whether a task that a later iteration waits for uses a link that another stream does.
  [[nodiscard]] bool carries_shared_traffic() const {
    return std::ranges::any_of(graph_.tasks(), [&](const Task& task) {
      return std::ranges::any_of(task.after, [&](const Dependency& on) {
        return on.lag > 0 && (routed_.tasks[on.task].uses & routed_.shared & ResourceKinds::links()).any();
      });
    });
  }

  void choose_by_rank(Count iterations) {
    if (detail_ == Detail::kFolded) return;
    by_rank_ = activities_of(routed_.tasks, machine_) * static_cast<double>(iterations) <= kMostRankActivities;
    if (by_rank_) return;
    merge_ranks(routed_.tasks);
    machine_.notes().warn(
        "--exhaustive: the job is too large to follow each rank, so all compute and read in step; every link and every "
        "message of a collective is still simulated");
  }

  std::vector<PlanWriter::Iteration> write(Count iterations) {
    const auto variation = [&](Count iteration, Count rank) -> Traced {
      if (!graph_.variation) return 1;
      // Instances are taken to keep in step, so each has the same draws.
      return factors_.empty() ? graph_.variation->slowest : factors_[iteration][rank % factors_[iteration].size()];
    };
    const auto plan_of_loop = [&](const work::Loop& loop, Count repeats) {
      const Count at_once = loop.pipelined() ? repeats : 1;
      const auto [entry, fresh] = loops_.try_emplace({&loop, at_once});
      if (fresh) entry->second = lower_loop(loop, at_once);
      const double calls = static_cast<double>(repeats) / static_cast<double>(at_once);
      loop_doubt_ += entry->second.doubt * calls;
      return std::pair(entry->second.plan, calls);
    };
    return PlanWriter(plan_, table_, machine_, routed_.shared, {detail_, by_rank_, variation, plan_of_loop})
        .write(graph_, routed_.tasks, iterations);
  }

  LoweredJob lower_loop(const work::Loop& loop, Count repeats) {
    const auto in = [&](Detail detail, const PlanRef& explanation) {
      return Lowering(*loop.body, machine_, detail, seed_, repeats > 1).repeated(repeats, explanation);
    };
    if (detail_ == Detail::kFolded) return in(detail_, nullptr);
    if (repeats > kMostListedTasks / std::ssize(loop.body->tasks())) {
      loop.source.fail(fmt::format("--exhaustive: listing its {} repeats takes more than the limit of {} activities",
                                   repeats, kMostListedTasks));
    }
    return in(detail_, in(Detail::kFolded, nullptr).plan);
  }

  Reading mean_of(std::span<const JobGraph::Stretch> stretches, std::span<const PlanWriter::Iteration> iterations) {
    const double each = 1 / static_cast<double>(iterations.size());
    Reading sum;
    for (const PlanWriter::Iteration& iteration : iterations) {
      const auto end_of = [&](TaskId task) {
        const Plan::After& ranks = iteration.tasks[task].activities;
        return ranks.size() == 1 ? ranks.front() : plan_.join(ranks);
      };
      for (const auto& [from, to] : stretches)
        sum.terms.insert(sum.terms.end(), {{end_of(to), each}, {end_of(from), -each}});
    }
    return sum;
  }

  PlanRef finish(const PlanRef& explanation) {
    plan_.explain_by(explanation);
    return share(std::move(plan_));
  }

  const JobGraph& graph_;
  JobMachine& machine_;
  Detail detail_;
  std::uint64_t seed_;
  Plan plan_;
  ResourceTable table_;
  RoutedGraph routed_;
  bool by_rank_ = false;
  std::vector<std::vector<double>> factors_;  ///< By iteration and rank, where they are drawn.
  std::map<std::pair<const work::Loop*, Count>, LoweredJob> loops_;
  Seconds loop_doubt_;
};

}  // namespace

std::optional<Seconds> LoweredJob::sampling_error(const Timeline& timeline) const {
  if (sampled_ends.empty()) return std::nullopt;
  const std::span<const ActivityId> ends = std::span(sampled_ends).subspan(warmed_up ? 1 : 0);
  Seconds start = warmed_up ? timeline.spans[sampled_ends.front()].finish : Seconds();
  double squares = 0;
  for (const ActivityId end : ends) {
    const Seconds finish = timeline.spans[end].finish;
    squares += std::pow((finish - std::exchange(start, finish) - timeline.length).value(), 2);
  }
  const auto count = static_cast<double>(ends.size());
  return Seconds(2 * std::sqrt(squares / (count * (count - 1))));
}

void LoweredJob::warn_of_doubt(const Timeline& timeline, std::string_view what, Notes& notes) const {
  constexpr double kWorthAWarning = 0.06;
  if (doubt <= kWorthAWarning * timeline.length) return;
  notes.warn(fmt::format(
      "this {} has uneven traffic that is folded approximately, so it may differ from --exhaustive by 10% or more",
      what));
}

LoweredJob lower(const JobGraph& graph, JobMachine& machine, const SimulationOptions& options) {
  const auto in = [&](Detail detail, const PlanRef& explanation) {
    return Lowering(graph, machine, detail, options.seed, graph.window != 1).steady_state(explanation);
  };
  LoweredJob folded = in(Detail::kFolded, nullptr);
  if (!options.exhaustive) return folded;
  LoweredJob whole = in(Detail::kEveryRank, folded.plan);
  whole.doubt = Seconds();
  return whole;
}

LoweredJob lower(Task task, JobMachine& machine, const SimulationOptions& options) {
  JobGraph graph;
  graph.add(std::move(task));
  return lower(graph, machine, options);
}

}  // namespace epochcast::models
