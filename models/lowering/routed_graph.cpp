#include "models/lowering/routed_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "models/lowering/every_message.hpp"

namespace epochcast::models {
namespace {

/// Each takes a few hundred bytes in the plan, and as many in SimGrid.
constexpr double kMostMessagesOfJob = 1.2e7;

/// For each task: whether it always ends before `one` starts, or starts after `one` has ended. It holds within an
/// iteration.
std::vector<bool> ordered_with(const JobGraph& graph, TaskId one) {
  const std::vector<Task>& tasks = graph.tasks();
  std::vector<std::vector<TaskId>> before(tasks.size());
  std::map<Stream, TaskId> latest;
  for (TaskId id = 0; id < tasks.size(); ++id) {
    for (const Dependency& dependency : tasks[id].after) {
      if (dependency.lag == 0) before[id].push_back(dependency.task);
    }
    if (const auto [entry, fresh] = latest.try_emplace(tasks[id].stream, id); !fresh) {
      before[id].push_back(std::exchange(entry->second, id));
    }
  }
  std::vector<bool> ordered(tasks.size());
  ordered[one] = true;
  for (TaskId id = one + 1; id < tasks.size(); ++id) {
    ordered[id] = std::ranges::any_of(before[id], [&](TaskId earlier) { return ordered[earlier]; });
  }
  for (TaskId id = one; id > 0; --id) {
    for (const TaskId earlier : before[id]) ordered[earlier] = ordered[earlier] || ordered[id];
  }
  return ordered;
}

class GraphRouter {
 public:
  GraphRouter(JobMachine& machine, ResourceTable& table, Detail detail)
      : machine_(machine), table_(table), detail_(detail) {}

  RoutedGraph route(const JobGraph& graph, bool pipelined) && {
    result_.tasks = arrange(graph, pipelined, {});
    list_leaves(result_.tasks, 1);
    std::vector<ResourceKinds> beside(stream_uses_.size());
    for (std::size_t stream = 0; stream < beside.size(); ++stream) {
      for (std::size_t other = 0; other < beside.size(); ++other) {
        if (other == stream) continue;
        const bool same_devices = stream_ranks_[stream].overlaps(stream_ranks_[other]);
        beside[stream] = beside[stream] |
                         (same_devices ? stream_uses_[other] : stream_uses_[other] & ResourceKinds::between_nodes());
      }
      result_.shared = result_.shared | (beside[stream] & stream_uses_[stream]);
    }
    table_.share(result_.shared);

    std::vector<std::vector<Leg>> legs;
    legs.reserve(leaves_.size());
    std::vector<ResourceTable::LinksInStream> links;
    for (RoutedTask* leaf : leaves_) {
      const auto* collective = std::get_if<work::Collective>(&leaf->task->work);
      legs.emplace_back();
      if (collective != nullptr && detail_ == Detail::kEveryRank) {
        unfold(*leaf, *collective, !(leaf->uses & beside[leaf->stream] & ResourceKinds::links()).any());
        continue;
      }
      if (collective != nullptr) note_approximations(*leaf, *collective);
      legs.back() = legs_of(*leaf->task, machine_, beside[leaf->stream], detail_);
      for (const Leg& leg : legs.back()) {
        for (const Flow& flow : leg.flows) {
          if (flow.links) links.push_back({&*flow.links, leaf->stream});
        }
      }
    }
    if (detail_ == Detail::kFolded) table_.fold_links(links);
    for (const auto& [first_rank, doubt] : doubt_by_part_) result_.doubt = std::max(result_.doubt, doubt);
    result_.doubt += doubt_of_sharing(legs);
    for (std::size_t i = 0; i < leaves_.size(); ++i) {
      for (Leg& leg : legs[i]) leaves_[i]->legs.push_back(routed(std::move(leg)));
    }
    return std::move(result_);
  }

 private:
  /// Numbers the streams, and opens each loop that may meet anything else. `outside` is what may run beside the graph.
  std::vector<RoutedTask> arrange(const JobGraph& graph, bool pipelined, ResourceKinds outside) {
    std::vector<RoutedTask> tasks;
    tasks.reserve(graph.tasks().size());
    std::map<Stream, Stream> numbers;
    for (const Task& task : graph.tasks()) {
      const auto [number, fresh] = numbers.try_emplace(task.stream, stream_uses_.size());
      if (fresh) stream_uses_.emplace_back(), stream_ranks_.push_back(task.ranks);
      tasks.push_back({&task, number->second, kinds_used(task, machine_)});
      if (const auto* again = std::get_if<work::Again>(&task.work)) {
        tasks.back().original = &tasks[again->task];
        ++tasks[again->task].repeats;
      } else if (const auto* collective = std::get_if<work::Collective>(&task.work)) {
        // A send uses the links of its receivers too.
        RankRange& ranks = stream_ranks_[number->second];
        ranks = ranks.joined(collective->call.groups.range());
      }
    }
    for (TaskId id = 0; id < tasks.size(); ++id) {
      RoutedTask& task = tasks[id];
      const auto* loop = std::get_if<work::Loop>(&task.task->work);
      if (loop == nullptr) {
        stream_uses_[task.stream] = stream_uses_[task.stream] | task.uses;
        continue;
      }
      if (loop->alone) continue;
      ResourceKinds beside = outside;
      const std::vector<bool> ordered = ordered_with(graph, id);
      for (TaskId other = 0; other < tasks.size(); ++other) {
        if (tasks[other].stream != task.stream && (pipelined || !ordered[other])) beside = beside | tasks[other].uses;
      }
      if ((beside & task.uses).any()) task.body = arrange(*loop->body, loop->pipelined(), beside);
    }
    return tasks;
  }

  void list_leaves(std::vector<RoutedTask>& tasks, double times) {
    for (RoutedTask& task : tasks) {
      if (task.original != nullptr) continue;
      task.times = times * static_cast<double>(1 + task.repeats);
      const auto* loop = std::get_if<work::Loop>(&task.task->work);
      loop != nullptr ? list_leaves(task.body, times * static_cast<double>(loop->repeats)) : leaves_.push_back(&task);
    }
  }

  /// Streams can cost each other no more than the time for which all but the busiest hold a link. Where they share
  /// links unevenly, the fold may misjudge a good part of that. `legs` is by leaf.
  [[nodiscard]] Seconds doubt_of_sharing(std::span<const std::vector<Leg>> legs) const {
    constexpr double kMisjudged = 0.5;
    // By the kind of link, and by the first rank of those that hold it: parts of the job wait side by side.
    std::map<std::pair<std::size_t, Count>, std::map<Stream, Seconds>> held;
    const auto add = [&](const RoutedTask& leaf, const Flow& flow, const LinkUse& links) {
      for (std::size_t index = 0; index < kLinkRoles; ++index) {
        const auto role = static_cast<LinkRole>(index);
        const std::size_t kind = ResourceKinds::of(links.site, role);
        if (!table_.shared_unevenly(kind)) continue;
        const Bandwidth capacity = machine_.interconnect(links.site).capacity(role);
        held[{kind, leaf.task->ranks.first}][leaf.stream] +=
            flow.bytes.plain() * (links.flows[index] * leaf.times) / capacity;
      }
    };
    for (std::size_t i = 0; i < leaves_.size(); ++i) {
      for (const Leg& leg : legs[i]) {
        for (const Flow& flow : leg.flows) {
          if (flow.links) add(*leaves_[i], flow, *flow.links);
        }
      }
    }
    Seconds most;
    for (const auto& [kind, by_stream] : held) {
      Seconds sum, busiest;
      for (const auto& [stream, time] : by_stream) sum += time, busiest = std::max(busiest, time);
      most = std::max(most, sum - busiest);
    }
    return most * kMisjudged;
  }

  const CollectiveChoice& choice_of(const RoutedTask& leaf, const work::Collective& collective) {
    return machine_.communicator(leaf.task->site, *collective.library).choose(collective.call);
  }

  /// Buckets of one size share their messages.
  void unfold(RoutedTask& leaf, const work::Collective& collective, bool undisturbed) {
    const auto [entry, fresh] = unfolded_.try_emplace(
        {&choice_of(leaf, collective), leaf.stream, collective.slowdown.value(), collective.transport.value()});
    if (fresh) entry->second = every_message(collective, leaf.task->site, leaf.stream, machine_, table_, undisturbed);
    if (fresh && (listed_messages_ += entry->second.listed) > kMostMessagesOfJob) {
      throw InputError(
          fmt::format("exhaustive: the job's collectives have more than the limit of {:.3g} distinct messages",
                      kMostMessagesOfJob));
    }
    leaf.messages = entry->second.plan;
    result_.messages += entry->second.messages * static_cast<double>(collective.repeats * (1 + leaf.repeats));
  }

  void note_approximations(const RoutedTask& leaf, const work::Collective& collective) {
    const CollectiveChoice& choice = choice_of(leaf, collective);
    doubt_by_part_[leaf.task->ranks.first] +=
        choice.doubt * (collective.slowdown.value() * leaf.times * static_cast<double>(collective.repeats));
    if (choice.folded.sampled == 0) return;
    const Count ranks = choice.router->team_size();
    machine_.notes().warn(fmt::format(
        "the {} on {} ranks has too many messages to route; its link loads are estimated from {} of its {} shifts",
        name_of(collective.call.op), ranks, choice.folded.sampled, ranks - 1));
  }

  RoutedLeg routed(Leg leg) {
    RoutedLeg result{std::move(leg.waits)};
    for (Flow& flow : leg.flows) {
      if (flow.bytes.value() == 0 || (flow.pools.empty() && !flow.links)) continue;
      RoutedFlow& made = result.flows.emplace_back(RoutedFlow{std::move(flow.bytes)});
      if (detail_ == Detail::kFolded) {
        made.routes.push_back(table_.folded_route(flow));
      } else {
        made.routes = table_.every_route(flow);
        made.routes_per_rank = flow.routes_per_rank;
      }
    }
    return result;
  }

  JobMachine& machine_;
  ResourceTable& table_;
  Detail detail_;
  RoutedGraph result_;
  std::vector<ResourceKinds> stream_uses_;
  std::vector<RankRange> stream_ranks_;  ///< The devices whose links or processors each stream uses.
  std::vector<RoutedTask*> leaves_;
  double listed_messages_ = 0;
  std::map<Count, Seconds> doubt_by_part_;  ///< That of the collectives, by the first of their ranks.
  std::map<std::tuple<const CollectiveChoice*, Stream, double, double>, UnfoldedCollective> unfolded_;
};

}  // namespace

RoutedGraph route_graph(const JobGraph& graph, bool pipelined, JobMachine& machine, ResourceTable& table,
                        Detail detail) {
  return GraphRouter(machine, table, detail).route(graph, pipelined);
}

}  // namespace epochcast::models
