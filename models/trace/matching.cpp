#include "models/trace/matching.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <queue>
#include <set>
#include <tuple>

namespace epochcast::models {
namespace {

class TraceMatcher {
 public:
  explicit TraceMatcher(MatchedTrace& result) : result_(result), trace_(*result.trace), cohort_of_(trace_.ranks) {
    for (std::uint32_t cohort = 0; cohort < result.cohorts.size(); ++cohort) {
      for (const Count rank : result.cohorts[cohort].ranks) cohort_of_[rank] = cohort;
    }
    for (std::size_t family = 0; family < trace_.families.size(); ++family) list_groups(family);
  }

  void match() && {
    for (std::uint32_t cohort = 0; cohort < result_.cohorts.size(); ++cohort) add_nodes(cohort);
    check_collectives();
    join_messages();
    put_in_order();
  }

 private:
  using Kind = TraceNode::Kind;
  using Events = std::vector<std::uint32_t>;

  /// The collectives of the groups that hold the same cohorts.
  struct GroupCalls {
    std::uint32_t channel;
    Events events;
    std::map<std::uint32_t, std::size_t> made;  ///< By each cohort so far.
  };
  struct Mailbox {
    Events sends, receives;
  };

  [[nodiscard]] std::string node_text(const TraceNode& node, std::uint32_t cohort) const {
    return describe(node, *result_.cohorts[cohort].rank_class, first_rank(cohort));
  }
  [[nodiscard]] std::string event_text(std::uint32_t event) const {
    return node_text(*result_.events[event].node, result_.events[event].cohort);
  }
  [[nodiscard]] Count first_rank(std::uint32_t cohort) const { return result_.cohorts[cohort].ranks.front(); }

  std::uint32_t new_channel() {
    result_.channels.emplace_back();
    return static_cast<std::uint32_t>(result_.channels.size() - 1);
  }

  std::uint32_t new_event(const TraceNode& node, std::uint32_t cohort, std::uint32_t channel = 0) {
    result_.events.push_back({&node, cohort, channel, node.size});
    return static_cast<std::uint32_t>(result_.events.size() - 1);
  }

  void list_groups(std::size_t family) {
    for (const Ranks& group : trace_.families[family]) {
      const auto [known, fresh] = calls_of_.try_emplace({family, cohort_of_[group.front()]}, calls_.size());
      if (fresh) {
        GroupCalls& calls = calls_.emplace_back(GroupCalls{new_channel()});
        for (const Count rank : group) {
          calls.made.try_emplace(cohort_of_[rank]);
          calls_of_.try_emplace({family, cohort_of_[rank]}, known->second);
        }
      }
      result_.channels[calls_[known->second].channel].push_back(group);
    }
  }

  void add_nodes(std::uint32_t cohort) {
    Events events;
    std::map<Count, std::uint32_t> last_of_stream;
    for (const TraceNode& node : result_.cohorts[cohort].rank_class->nodes) {
      const std::uint32_t event = node.is_collective() ? add_collective(node, cohort)
                                  : node.is_message()  ? add_message(node, cohort)
                                                       : new_event(node, cohort);
      Events& after = result_.events[event].after;
      for (const std::uint32_t earlier : node.after) after.push_back(events[earlier]);
      if (node.stream) {
        const auto [last, fresh] = last_of_stream.try_emplace(*node.stream, event);
        if (!fresh) after.push_back(std::exchange(last->second, event));
      }
      events.push_back(event);
    }
  }

  std::uint32_t add_collective(const TraceNode& node, std::uint32_t cohort) {
    const auto found = calls_of_.find({node.family, cohort});
    if (found == calls_of_.end())
      trace_.source.fail(node_text(node, cohort) + " is a collective, but no group of its family has that rank");
    GroupCalls& calls = calls_[found->second];
    const std::size_t turn = calls.made[cohort]++;
    if (turn == calls.events.size()) {
      calls.events.push_back(new_event(node, cohort, calls.channel));
      if (turn > 0) result_.events.back().after.push_back(calls.events[turn - 1]);
    }
    MatchedTrace::Event& event = result_.events[calls.events[turn]];
    const bool one_size = node.kind == Kind::kAllreduce || node.kind == Kind::kReduce || node.kind == Kind::kBcast;
    if (event.node->kind != node.kind || (one_size && event.size != node.size)) {
      trace_.source.fail(fmt::format("collective {} of a group does not match: {} is {} of {} B, but {} is {} of {} B",
                                     turn + 1, event_text(calls.events[turn]), event.node->kind_name(),
                                     event.size.value(), node_text(node, cohort), node.kind_name(), node.size.value()));
    }
    event.size = std::max(event.size, node.size);
    return calls.events[turn];
  }

  std::uint32_t add_message(const TraceNode& node, std::uint32_t cohort) {
    if (node.kind == Kind::kReceive) {
      const std::uint32_t sender = cohort_of_[trace_.peer_of(first_rank(cohort), node.peer)];
      const Count distance = (trace_.ranks - node.peer) % trace_.ranks;
      return mailboxes_[{sender, distance, node.tag}].receives.emplace_back(new_event(node, cohort));
    }
    const auto [channel, fresh] = pairs_of_.try_emplace({cohort, node.peer});
    if (fresh) {
      channel->second = new_channel();
      for (const Count rank : result_.cohorts[cohort].ranks)
        result_.channels.back().push_back({rank, trace_.peer_of(rank, node.peer)});
    }
    return mailboxes_[{cohort, node.peer, node.tag}].sends.emplace_back(new_event(node, cohort, channel->second));
  }

  void check_collectives() const {
    for (const GroupCalls& calls : calls_) {
      for (const auto& [cohort, made] : calls.made) {
        if (made == calls.events.size()) continue;
        trace_.source.fail(
            fmt::format("{} is an unmatched collective: it is number {} of its group, and rank {} has {}",
                        event_text(calls.events[made]), made + 1, first_rank(cohort), made));
      }
    }
  }

  void join_messages() {
    for (const auto& [key, mailbox] : mailboxes_) {
      const auto& [sends, receives] = mailbox;
      if (sends.size() != receives.size()) {
        const bool sent = sends.size() > receives.size();
        const std::uint32_t lone = sent ? sends[receives.size()] : receives[sends.size()];
        const MatchedTrace::Event& event = result_.events[lone];
        trace_.source.fail(fmt::format("{} is an unmatched {}: rank {} has no {} for it with the same tag",
                                       event_text(lone), event.node->kind_name(),
                                       trace_.peer_of(first_rank(event.cohort), event.node->peer),
                                       sent ? "receive" : "send"));
      }
      for (std::size_t i = 0; i < sends.size(); ++i) {
        MatchedTrace::Event& receive = result_.events[receives[i]];
        const Bytes size = result_.events[sends[i]].size;
        if (receive.size.value() > 0 && receive.size < size) {
          trace_.source.fail(fmt::format("{} sends {} B, but {} has room for {} B", event_text(sends[i]), size.value(),
                                         event_text(receives[i]), receive.size.value()));
        }
        receive.after.push_back(sends[i]);
      }
    }
  }

  /// Of the events that can come next, it takes the one that is earliest in its rank.
  void put_in_order() {
    const std::vector<MatchedTrace::Event>& events = result_.events;
    std::vector<Events> followers(events.size());
    std::vector<std::size_t> awaited(events.size());
    using Ready = std::pair<std::ptrdiff_t, std::uint32_t>;
    std::priority_queue<Ready, std::vector<Ready>, std::greater<>> ready;
    const auto offer = [&](std::uint32_t event) {
      const TraceNode* first = result_.cohorts[events[event].cohort].rank_class->nodes.data();
      if (awaited[event] == 0) ready.emplace(events[event].node - first, event);
    };
    for (std::uint32_t event = 0; event < events.size(); ++event) {
      for (const std::uint32_t earlier : events[event].after) followers[earlier].push_back(event);
      awaited[event] = events[event].after.size();
      offer(event);
    }
    while (!ready.empty()) {
      const std::uint32_t event = result_.order.emplace_back(ready.top().second);
      ready.pop();
      for (const std::uint32_t follower : followers[event]) --awaited[follower], offer(follower);
    }
    if (result_.order.size() < events.size()) refuse_deadlock(awaited);
  }

  /// Every event that still awaits another awaits one that does too, so following them leads into a cycle.
  [[noreturn]] void refuse_deadlock(const std::vector<std::size_t>& awaited) const {
    constexpr std::size_t kMostNamed = 6;
    const auto next = [&](std::uint32_t event) {
      return *std::ranges::find_if(result_.events[event].after, [&](std::uint32_t each) { return awaited[each] > 0; });
    };
    auto start = static_cast<std::uint32_t>(std::ranges::max_element(awaited) - awaited.begin());
    for (std::set<std::uint32_t> passed; passed.insert(start).second;) start = next(start);
    std::vector<std::string> named;
    std::uint32_t event = start;
    do {
      const TraceNode& node = *result_.events[event].node;
      if ((node.is_message() || node.is_collective()) && named.size() <= kMostNamed)
        named.push_back(named.size() < kMostNamed ? event_text(event) : "further nodes");
      event = next(event);
    } while (event != start);
    trace_.source.fail(fmt::format("the ranks deadlock in a cycle: {} waits for {}", fmt::join(named, " waits for "),
                                   named.size() > 1 ? "the first" : "itself"));
  }

  MatchedTrace& result_;
  const Trace& trace_;
  std::vector<std::uint32_t> cohort_of_;  ///< By rank.
  std::vector<GroupCalls> calls_;
  std::map<std::pair<std::size_t, std::uint32_t>, std::size_t> calls_of_;  ///< By family and cohort.
  std::map<std::pair<std::uint32_t, Count>, std::uint32_t> pairs_of_;      ///< Channels, by sender and distance.
  std::map<std::tuple<std::uint32_t, Count, Count>, Mailbox> mailboxes_;   ///< By sender, distance and tag.
};

}  // namespace

MatchedTrace match_trace(const std::shared_ptr<const Trace>& trace, std::vector<Cohort> cohorts) {
  if (const Count nodes = nodes_of(cohorts); nodes > kMostTraceNodes) {
    trace->source.fail(fmt::format("the {} sets of ranks that differ have {} nodes, which is past the limit of {}",
                                   cohorts.size(), nodes, kMostTraceNodes));
  }
  MatchedTrace result{.trace = trace, .cohorts = std::move(cohorts)};
  TraceMatcher(result).match();
  return result;
}

}  // namespace epochcast::models
