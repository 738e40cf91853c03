#include "models/lowering/plan_writer.hpp"

#include <algorithm>
#include <map>

#include "core/parallel.hpp"

namespace epochcast::models {
namespace {

/// A folded loop that shares resources is cut into at most so many slices, each of several repeats. That overstates the
/// time to fill a pipeline by about one part in this number.
constexpr Count kMostSlices = 256;

std::vector<Wait> scaled(std::vector<Wait> waits, const Traced& scale) {
  if (scale.value() == 1 && scale.slopes().empty()) return waits;
  for (Wait& wait : waits) wait.time = wait.time * scale;
  return waits;
}

}  // namespace

std::vector<PlanWriter::Iteration> PlanWriter::write(const JobGraph& graph, std::span<const RoutedTask> tasks,
                                                     Count iterations) {
  std::vector<Place> places;
  places.reserve(iterations);
  for (Count i = 0; i < iterations; ++i) places.push_back({i, 1, kMostListedTasks / iterations});
  return write(graph, tasks, places, {});
}

std::vector<PlanWriter::Iteration> PlanWriter::write(const JobGraph& graph, std::span<const RoutedTask> tasks,
                                                     std::span<const Place> places, const Plan::After& entry) {
  const auto loops = std::ranges::count_if(tasks, [](const RoutedTask& task) { return !task.body.empty(); });
  std::vector<Iteration> iterations(places.size());
  std::map<Stream, const Finish*> latest;
  std::vector<const Finish*> before;
  for (Count i = 0; i < std::ssize(places); ++i) {
    check_interrupt();
    Place place = places[i];
    place.room /= std::max<Count>(1, loops);
    const bool gated = graph.window && i >= *graph.window;
    const Finish gate{.activities = gated ? Plan::After{iterations[i - *graph.window].end} : entry};
    std::vector<Finish>& finished = iterations[i].tasks;
    finished.reserve(tasks.size());
    for (const RoutedTask& task : tasks) {
      before = {&gate};
      for (const auto& [earlier, lag] : task.task->after) {
        if (lag <= i) before.push_back(&iterations[i - lag].tasks[earlier]);
      }
      const Finish*& in_stream = latest[task.stream];
      if (in_stream != nullptr) before.push_back(in_stream);
      in_stream = &finished.emplace_back(write(task, before, place));
    }
    Plan::After all = gate.activities;
    for (const auto& [stream, last] : latest) all.insert(all.end(), last->activities.begin(), last->activities.end());
    iterations[i].end = plan_.join(std::move(all));
  }
  return iterations;
}

PlanWriter::Finish PlanWriter::write(const RoutedTask& task, std::span<const Finish* const> before, Place place) {
  const Work& work = task.done_as().task->work;
  const Site site = task.task->site;
  const RankRange ranks = task.task->ranks;
  const auto* collective = std::get_if<work::Collective>(&work);
  const auto* loop = std::get_if<work::Loop>(&work);
  const auto* compute = std::get_if<work::Compute>(&work);
  const auto scale = [&](Count rank) {
    const auto times = static_cast<double>(place.times);
    return compute != nullptr && compute->varies ? times * settings_.variation(place.iteration, ranks.first + rank)
                                                 : times;
  };
  if (settings_.by_rank && collective == nullptr && loop == nullptr && !std::holds_alternative<work::Barrier>(work)) {
    Finish finish{.site = site, .ranks = ranks};
    for (Count rank = 0; rank < machine_.ranks(site, ranks); ++rank) {
      finish.activities.push_back(write_legs(task, rank, scale(rank), awaited_by(*task.task, rank, before)));
    }
    return finish;
  }
  Plan::After all;
  for (const Finish* earlier : before) all.insert(all.end(), earlier->activities.begin(), earlier->activities.end());
  if (loop != nullptr) return {site, {write_loop(task, *loop, place, std::move(all))}};
  if (collective != nullptr) return {site, {write_collective(task, *collective, place.times, std::move(all))}};
  return {site, {write_legs(task, 0, scale(0), std::move(all))}};
}

ActivityId PlanWriter::write_legs(const RoutedTask& listed, Count rank, const Traced& scale, Plan::After after) {
  const RoutedTask& task = listed.done_as();
  const Label label = settings_.detail == Detail::kFolded ? listed.task->label : Label();
  if (task.legs.empty()) return plan_.join(std::move(after));
  std::vector<std::pair<const RoutedFlow*, const Route*>> own;
  for (const RoutedLeg& leg : task.legs) {
    own.clear();
    for (const RoutedFlow& flow : leg.flows) {
      const Count end = std::min<Count>(std::ssize(flow.routes), (rank + 1) * flow.routes_per_rank);
      for (Count r = rank * flow.routes_per_rank; r < end; ++r) own.emplace_back(&flow, &flow.routes[r]);
    }
    std::vector<Wait> waits = scaled(leg.waits, scale);
    if (own.size() == 1) {
      after = {plan_.transfer(label, own[0].first->bytes * scale, *own[0].second, std::move(waits), std::move(after))};
      continue;
    }
    after = {plan_.delay(label, std::move(waits), std::move(after))};
    if (own.empty()) continue;
    Plan::After flows;
    for (const auto& [flow, route] : own)
      flows.push_back(plan_.transfer(label, flow->bytes * scale, *route, {}, after));
    after = {plan_.join(std::move(flows))};
  }
  return after.front();
}

ActivityId PlanWriter::write_collective(const RoutedTask& listed, const work::Collective& collective, Count times,
                                        Plan::After after) {
  const RoutedTask& task = listed.done_as();
  const Site site = task.task->site;
  const RankRange ranks = task.task->ranks;
  const bool takes_share =
      collective.device_share.value() > 0 && shared_.has(ResourceKinds::of(Pool::kProcessor, site));
  const Traced left = 1 - collective.device_share;
  Route processors;
  if (takes_share) {
    processors =
        table_.processors(site, ranks.first, settings_.detail == Detail::kFolded ? 1 : machine_.ranks(site, ranks));
    after = {plan_.scale_capacity(processors, left, std::move(after))};
  }
  const ActivityId done = task.messages ? plan_.replay({}, task.messages, collective.repeats * times, std::move(after))
                                        : write_legs(listed, 0, static_cast<double>(times), std::move(after));
  return takes_share ? plan_.scale_capacity(std::move(processors), 1 / left, {done}) : done;
}

ActivityId PlanWriter::write_loop(const RoutedTask& task, const work::Loop& loop, Place place, Plan::After after) {
  const Count repeats = loop.repeats * place.times;
  if (repeats == 0) return plan_.join(std::move(after));
  if (task.body.empty()) {
    auto [plan, calls] = settings_.plan_of_loop(loop, repeats);
    return plan_.call(task.task->label, std::move(plan), calls, std::move(after));
  }
  const Count fitting = std::max<Count>(1, place.room / std::ssize(task.body));
  const Count slices = std::min({repeats, fitting, settings_.detail == Detail::kFolded ? kMostSlices : repeats});
  std::vector<Place> places;
  places.reserve(slices);
  for (Count slice = 0; slice < slices; ++slice) {
    places.push_back({place.iteration, repeats / slices + (slice < repeats % slices ? 1 : 0), place.room / slices});
  }
  return write(*loop.body, task.body, places, {plan_.join(std::move(after))}).back().end;
}

Plan::After PlanWriter::awaited_by(const Task& task, Count rank, std::span<const Finish* const> before) {
  const Site site = task.site;
  Plan::After after;
  for (const Finish* earlier : before) {
    const Plan::After& activities = earlier->activities;
    if (activities.size() <= 1 || earlier->ranks != task.ranks) {
      after.insert(after.end(), activities.begin(), activities.end());
    } else if (earlier->site == site) {
      after.push_back(activities[rank]);
    } else {
      const std::vector<Count>& beside = ranks_by_host(earlier->site)[machine_.host_of(site, rank)];
      for (const Count other : beside) after.push_back(activities[other]);
      // On a node that has none of them, it keeps in step with the first that does.
      if (beside.empty()) after.push_back(activities.front());
    }
  }
  return after;
}

const std::vector<std::vector<Count>>& PlanWriter::ranks_by_host(Site site) {
  std::vector<std::vector<Count>>& hosts = ranks_by_host_[static_cast<std::size_t>(site)];
  if (!hosts.empty()) return hosts;
  hosts.resize(machine_.ranks(Site::kHost));
  for (Count rank = 0; rank < machine_.ranks(site); ++rank) hosts[machine_.host_of(site, rank)].push_back(rank);
  return hosts;
}

}  // namespace epochcast::models
