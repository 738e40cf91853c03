#include "models/trace/trace_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "core/parallel.hpp"
#include "models/program/program_graph.hpp"
#include "models/trace/channel_layout.hpp"

namespace epochcast::models {
namespace {

using NodeKind = TraceNode::Kind;

/// The lowering compares every stream with every other.
constexpr Stream kMostTraceStreams = 30'000;

/// Under --exhaustive, each size of collective lists its own, and each takes some 400 bytes of memory.
constexpr double kMostTraceMessages = 5e6;

/// About as many as every_message() lists.
double messages_listed_for(const CollectiveChoice& choice) {
  if (!choice.overheads) return 0;
  double each_rank = 0;
  for (const SchedulePhase& phase : *choice.schedule) {
    if (const auto* round = std::get_if<Round>(&phase)) {
      each_rank +=
          static_cast<double>(std::max<Count>(1, round->lanes) * (round->order == Round::kAlike ? 1 : round->steps));
    } else {
      const auto& pipeline = std::get<Pipeline>(phase);
      each_rank += static_cast<double>(pipeline.trees * segment_cost(choice.costing(), pipeline).segments);
    }
  }
  return each_rank * static_cast<double>(choice.router->team_size() * choice.router->copies());
}

/// Whether a node takes time on its own rank. The others only pass on what they wait for.
bool works_locally(const TraceNode& node) {
  return node.kind <= NodeKind::kWait && (node.time.value() > 0 || node.flops.value() > 0 || node.size.value() > 0);
}

/// A stream for each node that works locally: its own, or else a negative number. Nodes that state none go on in the
/// stream of one that they wait for, directly or not, so that few streams hold them and none adds a wait.
std::vector<Count> local_streams(const std::vector<TraceNode>& nodes) {
  constexpr std::size_t kMostRemembered = 8;
  std::vector<Count> streams(nodes.size());
  std::vector<bool> is_last(nodes.size());
  std::vector<std::vector<std::uint32_t>> ends_before(nodes.size());
  Count opened = 0;
  for (std::uint32_t place = 0; place < nodes.size(); ++place) {
    std::vector<std::uint32_t>& ends = ends_before[place];
    for (const std::uint32_t earlier : nodes[place].after) {
      for (const std::uint32_t end : ends_before[earlier]) {
        if (is_last[end] && ends.size() < kMostRemembered && std::ranges::count(ends, end) == 0) ends.push_back(end);
      }
    }
    streams[place] = nodes[place].stream.value_or(0);
    if (nodes[place].stream || !works_locally(nodes[place])) continue;
    if (ends.empty()) {
      streams[place] = --opened;
      ends.push_back(place);
    } else {
      streams[place] = streams[ends.front()];
      is_last[std::exchange(ends.front(), place)] = false;
    }
    is_last[place] = true;
  }
  return streams;
}

/// A gather moves as much through its root's link as an all-gather does through each, and a scatter as a
/// reduce-scatter. A barrier is the smallest all-reduce.
CollectiveOp op_of_node(NodeKind kind) {
  using enum CollectiveOp;
  constexpr std::array kFromAllreduce{kAllreduce, kReduce,    kBcast,         kAllgather, kReduceScatter,
                                      kAlltoall,  kAllgather, kReduceScatter, kAllreduce};
  if (kind == NodeKind::kSend) return kPingpong;
  return kFromAllreduce[static_cast<std::size_t>(kind) - static_cast<std::size_t>(NodeKind::kAllreduce)];
}

/// The messages of an n-th of the buffer that each of n ranks on a ring sends.
Count ring_steps(CollectiveOp op, Count ranks) {
  if (op == CollectiveOp::kAllreduce) return 2 * (ranks - 1);
  return op == CollectiveOp::kBcast || op == CollectiveOp::kReduce ? ranks : ranks - 1;
}

/// "rank 3", "ranks 0-7" or "ranks 0, 8 and 14 more".
std::string ranks_title(const Ranks& ranks) {
  if (ranks.size() == 1) return fmt::format("rank {}", ranks.front());
  if (ranks.back() - ranks.front() < std::ssize(ranks)) return fmt::format("ranks {}-{}", ranks.front(), ranks.back());
  return fmt::format("ranks {}, {}{}", ranks[0], ranks[1],
                     ranks.size() > 2 ? fmt::format(" and {} more", ranks.size() - 2) : "");
}

class TraceBuilder {
 public:
  TraceBuilder(const MatchedTrace& matched, const Library& library, JobMachine& machine,
               const SimulationOptions& options)
      : matched_(matched), trace_(*matched.trace), library_(library), machine_(machine), options_(options) {}

  TraceGraph build() && {
    std::vector<Tasks> ends(matched_.events.size());
    for (const std::uint32_t index : matched_.order) {
      check_interrupt();
      const MatchedTrace::Event& event = matched_.events[index];
      Tasks after;
      for (const std::uint32_t earlier : event.after)
        after.insert(after.end(), ends[earlier].begin(), ends[earlier].end());
      std::ranges::sort(after);
      after.erase(std::unique(after.begin(), after.end()), after.end());
      ends[index] = add(event, std::move(after));
    }
    const auto longest = std::ranges::max_element(compute_times_, {}, [](const auto& each) { return each.second; });
    return {std::move(graph_), longest == compute_times_.end() ? Limit::kNone : longest->first};
  }

 private:
  using Tasks = std::vector<TaskId>;

  /// A channel's patterns have consecutive streams.
  struct LaidChannel {
    ChannelLayout layout;
    Stream first_stream = 0;
  };

  /// Returns the tasks whose end is the event's.
  Tasks add(const MatchedTrace::Event& event, Tasks after) {
    constexpr std::size_t kMostPassedOn = 16;
    const TraceNode& node = *event.node;
    if (works_locally(node)) return {add_task(event, local_stream(event), local_work(node), own_ranks(event), after)};
    if (node.kind == NodeKind::kSend || node.is_collective()) {
      if (Tasks calls = add_calls(event, after); !calls.empty()) return calls;
    }
    // A long list that many nodes pass on is cheaper as one task. Lists that are long from the start stay as they are.
    if (after.size() <= kMostPassedOn || event.after.size() == 1) return after;
    return {add_task(event, new_streams(1), work::Idle(), own_ranks(event), after)};
  }

  TaskId add_task(const MatchedTrace::Event& event, Stream stream, Work work, RankRange ranks, const Tasks& after) {
    const TraceNode& node = *event.node;
    Task task{.label = {.account = static_cast<Account>(node.kind)}, .stream = stream, .work = std::move(work)};
    task.ranks = ranks;
    for (const TaskId earlier : after) task.after.push_back({earlier});
    if (options_.each_layer) {
      task.label.name = node.name;
      task.label.track = fmt::format("{} {}", ranks_title(matched_.cohorts[event.cohort].ranks), node.kind_name());
    }
    return graph_.add(std::move(task));
  }

  Stream new_streams(std::size_t count) {
    if (streams_ + count > kMostTraceStreams)
      trace_.source.fail(fmt::format("its ranks do more than the limit of {} things side by side", kMostTraceStreams));
    return std::exchange(streams_, streams_ + static_cast<Stream>(count));
  }

  /// A cohort's first rank does its own work for all.
  [[nodiscard]] RankRange own_ranks(const MatchedTrace::Event& event) const {
    return {matched_.cohorts[event.cohort].ranks.front(), 1};
  }

  Stream local_stream(const MatchedTrace::Event& event) {
    const RankClass& owner = *matched_.cohorts[event.cohort].rank_class;
    std::vector<Count>& of_class = local_streams_[&owner];
    if (of_class.empty()) of_class = local_streams(owner.nodes);
    const auto [known, fresh] = stream_numbers_.try_emplace({event.cohort, of_class[event.node - owner.nodes.data()]});
    if (fresh) known->second = new_streams(1);
    return known->second;
  }

  Work local_work(const TraceNode& node) {
    if (node.kind == NodeKind::kCompute) {
      const work::Compute compute = compute_of(node);
      compute_times_[compute.limit] += compute.time.plain();
      return compute;
    }
    if (node.kind != NodeKind::kCopy || node.time.value() > 0) return work::Idle{node.time, Limit::kStatedTimes};
    const Bandwidth link = machine_.platform().node.host_bandwidth;
    if (link == kUnlimited) machine_.notes().warn("the platform states no host_bandwidth, so copies are free");
    return work::Idle{node.size / link, Limit::kHostLink};
  }

  work::Compute compute_of(const TraceNode& node) {
    const TraceCosts& costs = trace_.costs;
    const bool has_work = node.flops.value() > 0 || node.size.value() > 0;
    if (node.time.value() > 0 && !(costs.roofline && has_work)) return {node.time / costs.speedup, Limit::kStatedTimes};
    if (!costs.efficiency && compute_times_.size() == compute_times_.count(Limit::kStatedTimes)) {
      machine_.notes().warn(
          "the trace states no efficiency, so nodes that are costed by their work run at the data sheet's peak");
    }
    return roofline_work(machine_.platform().node.device, {.flops = node.flops,
                                                           .memory = node.size,
                                                           .precision = costs.precision,
                                                           .efficiency = costs.efficiency.value_or(1)});
  }

  /// None if no data leaves any rank.
  Tasks add_calls(const MatchedTrace::Event& event, const Tasks& after) {
    constexpr Bytes kBarrierBuffer{4};
    const std::vector<Ranks>& lists = matched_.channels[event.channel];
    const auto [entry, fresh] = channels_.try_emplace(event.channel);
    ChannelLayout& layout = entry->second.layout;
    Stream& first_stream = entry->second.first_stream;
    if (fresh) {
      layout = lay_out_channel(lists);
      first_stream = new_streams(layout.even.size() + layout.rings.size());
    }
    const CollectiveOp op = op_of_node(event.node->kind);
    const Bytes size = event.node->kind == NodeKind::kBarrier ? kBarrierBuffer : event.size;
    const Count members = std::ssize(lists.front());
    Tasks calls;
    const auto add_call = [&](CollectiveCall call, Count repeats) {
      const Stream stream = first_stream + static_cast<Stream>(calls.size());
      const RankRange ranks = call.groups.range();
      calls.push_back(add_task(event, stream, call_work(event, stream, std::move(call), repeats), ranks, after));
    };
    for (const RankGroups& groups : layout.even) add_call({.op = op, .bytes = size, .groups = groups}, 1);
    for (const RankGroups& pairs : layout.rings)
      add_call({.op = CollectiveOp::kPingpong, .bytes = size / members, .groups = pairs}, ring_steps(op, members));
    if (!layout.rings.empty()) {
      machine_.notes().warn(
          "a process group's ranks do not lie evenly apart, so its collectives run as a plain ring of messages");
    }
    return calls;
  }

  /// For the task that is added next.
  Work call_work(const MatchedTrace::Event& event, Stream stream, CollectiveCall call, Count repeats) {
    const auto [first, fresh] =
        first_calls_.try_emplace({stream, call.op, call.bytes.value(), repeats}, graph_.tasks().size());
    if (!fresh) return work::Again{first->second};
    // Groups that fill the job are those of any other job, which a torus may have a box for.
    RankGroups& groups = call.groups;
    if (call.op != CollectiveOp::kPingpong && groups.span == trace_.ranks && groups.run == 0) groups.span = 0;
    try {
      const CollectiveChoice& choice = machine_.communicator(Site::kDevice, library_).choose(call);
      if (options_.exhaustive) listed_messages_ += messages_listed_for(choice);
    } catch (const InputError& error) {
      const Cohort& cohort = matched_.cohorts[event.cohort];
      trace_.source.fail(
          fmt::format("{}: {}", describe(*event.node, *cohort.rank_class, cohort.ranks.front()), error.what()));
    }
    if (listed_messages_ > kMostTraceMessages) {
      trace_.source.fail(fmt::format(
          "--exhaustive: its collectives have more than the limit of {:.0g} distinct messages", kMostTraceMessages));
    }
    return work::Collective{.call = std::move(call), .library = &library_, .repeats = repeats};
  }

  const MatchedTrace& matched_;
  const Trace& trace_;
  const Library& library_;
  JobMachine& machine_;
  const SimulationOptions& options_;
  double listed_messages_ = 0;
  JobGraph graph_;
  Stream streams_ = 0;
  std::map<const RankClass*, std::vector<Count>> local_streams_;
  std::map<std::pair<std::uint32_t, Count>, Stream> stream_numbers_;  ///< By cohort and local stream.
  std::map<std::uint32_t, LaidChannel> channels_;
  std::map<std::tuple<Stream, CollectiveOp, double, Count>, TaskId> first_calls_;
  std::map<Limit, Seconds> compute_times_;
};

}  // namespace

TraceGraph trace_graph(const MatchedTrace& matched, const Library& library, JobMachine& machine,
                       const SimulationOptions& options) {
  return TraceBuilder(matched, library, machine, options).build();
}

}  // namespace epochcast::models
