#include "models/program/program_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "core/input/text.hpp"

namespace epochcast::models {
namespace {

/// A phase with all its repeats.
struct PhasePlan {
  /// The time for which an operation within it keeps an engine busy.
  struct Load {
    std::string operation, engine;
    Duration time;
  };

  PlanRef plan;
  Count calls = 1;
  std::vector<Load> loads;
};

/// The engines on which two phases of a loop can be at work at once.
std::set<std::string> contended_engines(const ProgramPhase& loop, const std::vector<PhasePlan>& parts) {
  constexpr std::size_t kMostSharers = 32;
  using Phases = std::bitset<kMostPhases>;
  const bool pipelined = loop.loop()->pipeline > 1 && loop.repeat > 1;
  std::vector<Phases> follows(parts.size());
  std::map<std::string, Phases> users;
  std::set<std::string> contended;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    follows[i].set(i);
    if (!pipelined) {
      for (const std::size_t earlier : loop.loop()->body[i].after) follows[i] |= follows[earlier];
    }
    for (const PhasePlan::Load& load : parts[i].loads) {
      if ((users[load.engine].set(i) & ~follows[i]).any()) contended.insert(load.engine);
    }
  }
  std::size_t sharers = 0;
  for (const PhasePlan& part : parts) {
    for (const PhasePlan::Load& load : part.loads) sharers += contended.count(load.engine);
  }
  if (sharers > kMostSharers) {
    loop.source.fail(fmt::format("{} operations of the phase {} can overlap on shared engines, but the limit is {}",
                                 sharers, quoted(loop.name), kMostSharers));
  }
  return contended;
}

/// Lists the repeats. A phase takes them in order, and a repeat starts once the one `pipeline` before it has ended.
PlanRef unrolled(const ProgramPhase& loop, const std::vector<PhasePlan>& parts, Count repeats) {
  constexpr Count kMostActivities = 200'000;
  Plan plan;
  std::map<std::string, ResourceId> engines;
  // SimGrid moves only bytes, so a second of work is a byte at 1 B/s.
  const Bandwidth pace(1);
  for (const std::string& engine : contended_engines(loop, parts)) engines[engine] = plan.resource(engine, pace);
  std::vector<ActivityId> latest(parts.size()), ends;
  for (Count repeat = 0; repeat < repeats; ++repeat) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const ProgramPhase& phase = loop.loop()->body[i];
      Plan::After after;
      for (const std::size_t earlier : phase.after) after.push_back(latest[earlier]);
      if (repeat > 0) after.push_back(latest[i]);
      if (repeat >= loop.loop()->pipeline) after.push_back(ends[repeat - loop.loop()->pipeline]);
      Plan::After running{plan.call({phase.name, phase.loop() ? "" : phase.name}, parts[i].plan,
                                    static_cast<double>(parts[i].calls), after)};
      for (const PhasePlan::Load& load : parts[i].loads) {
        if (!engines.contains(load.engine)) continue;
        running.push_back(plan.transfer({load.operation + ": its share of the " + load.engine, load.operation},
                                        load.time * pace, {{engines.at(load.engine)}}, {}, after));
      }
      latest[i] = running.size() == 1 ? running.front() : plan.delay({phase.name + " ends"}, {}, running);
    }
    ends.push_back(plan.delay({loop.name + " ends"}, {}, latest));
    if (static_cast<double>(plan.activities().size()) / static_cast<double>(repeat + 1) * static_cast<double>(repeats) >
        kMostActivities) {
      loop.source.fail(fmt::format("listing {} repeats of the phase {} takes more than the limit of {} activities",
                                   repeats, quoted(loop.name), kMostActivities));
    }
  }
  return share(std::move(plan));
}

/// What `longer` has on its critical path beyond `shorter`.
PlanRef steady_stretch(const Timeline& shorter, const Timeline& longer) {
  std::map<std::string, double> growth;
  double total = 0;
  for (const auto& [name, time] : longer.by_category) {
    const auto before = shorter.by_category.find(name);
    total += growth[name] =
        std::max(0.0, time.value() - (before == shorter.by_category.end() ? 0 : before->second.value()));
  }
  const Duration stretch = std::max(Duration(), longer.makespan - shorter.makespan);
  Plan plan;
  Plan::After after;
  for (const auto& [name, time] : growth) {
    if (time > 0) after = {plan.delay({name, name, "steady pipeline"}, stretch * (time / total), after)};
  }
  return share(std::move(plan));
}

PlanRef overlapped(const ProgramPhase& loop, const std::vector<PhasePlan>& parts, bool exhaustive) {
  // A full pipeline repeats itself every `pipeline` repeats, so both lengths differ from the whole by multiples of
  // that.
  const Count stretch = loop.loop()->pipeline * std::max<Count>(4, 32 / loop.loop()->pipeline);
  const Count listed = 2 * stretch + loop.repeat % loop.loop()->pipeline;
  if (exhaustive || loop.repeat <= listed) return unrolled(loop, parts, loop.repeat);
  const std::array samples{unrolled(loop, parts, listed - stretch), unrolled(loop, parts, listed)};
  const std::vector<Timeline> timelines = simulate(samples);
  Plan plan;
  const ActivityId first = plan.call({fmt::format("{}: {} repeats", loop.name, listed)}, samples[1]);
  plan.call({loop.name + ": the other repeats"}, steady_stretch(timelines[0], timelines[1]),
            static_cast<double>(loop.repeat - listed) / static_cast<double>(stretch), {first});
  return share(std::move(plan));
}

PhasePlan plan_phase(const ProgramPhase& phase, const std::vector<ProgramOperation>& operations,
                     const std::vector<Timeline>& alone, bool exhaustive) {
  PhasePlan made{.calls = phase.repeat};
  if (!phase.loop()) {
    const ProgramOperation& operation = operations[phase.operation];
    made.plan = operation.plan;
    for (const std::string& engine : operation.engines)
      made.loads.push_back({phase.name, engine, alone[phase.operation].makespan});
  } else {
    std::vector<PhasePlan> parts;
    for (const ProgramPhase& inner : phase.loop()->body) {
      parts.push_back(plan_phase(inner, operations, alone, exhaustive));
      made.loads.insert(made.loads.end(), parts.back().loads.begin(), parts.back().loads.end());
    }
    if (phase.loop()->pipeline > 1) made.calls = 1;
    made.plan = phase.loop()->pipeline > 1 ? overlapped(phase, parts, exhaustive) : unrolled(phase, parts, 1);
  }
  for (PhasePlan::Load& load : made.loads) load.time = load.time * phase.repeat;
  return made;
}

}  // namespace

ProgramPlan plan_program(const ProgramPhase& program, const std::vector<ProgramOperation>& operations,
                         bool exhaustive) {
  std::vector<PlanRef> plans;
  plans.reserve(operations.size());
  for (const ProgramOperation& operation : operations) plans.push_back(operation.plan);
  ProgramPlan made{.alone = simulate(plans)};
  made.plan = plan_phase(program, operations, made.alone, exhaustive).plan;
  return made;
}

}  // namespace epochcast::models
