#include "studies/readers/kineto_collectives.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <utility>

#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

/// A call, with all that its records have said so far.
struct RecordedCall {
  CollectiveRecord record;
  TracedCollective traced;
  bool launched = false;  ///< By a backend that runs on the device.

  /// record_param_comms is the best witness. Any other record only adds what is missing.
  void learn(const CollectiveRecord& other) {
    using enum CollectiveRecord::Level;
    const bool better = other.level == kParameters && record.level != kParameters;
    const CollectiveRecord worse = better ? std::exchange(record, other) : other;
    if (!record.in) record.in = worse.in;
    if (!record.out) record.out = worse.out;
    if (!record.type) record.type = worse.type;
  }

  void carried(TracedCollective::Carrier carrier, double start, double end) {
    const bool first = std::exchange(traced.carrier, carrier) == TracedCollective::Carrier::kUnseen;
    traced.start = first ? start : std::min(traced.start, start);
    traced.end = first ? end : std::max(traced.end, end);
  }
};

RecordedCall new_call(const CollectiveRecord& record, double called, double returned) {
  return {record, {.kind = record.kind, .called = called, .returned = returned, .start = called, .end = returned}};
}

/// DDP, Megatron-LM and FSDP 1 reduce gradients in a hook of AccumulateGrad, and FSDP 2 in its post_backward.
TracedCollective::Caller caller_within(const HostEvent& event, TracedCollective::Caller outer) {
  using enum TracedCollective::Caller;
  if (mentions(event.name, "AccumulateGrad") || mentions(event.name, "post_backward")) return kGradientHook;
  return event.backward && !event.annotation ? kBackwardNode : outer;
}

class CallFinder {
 public:
  explicit CallFinder(const KinetoTrace& trace) : trace_(trace) {}

  std::vector<RecordedCall> find() && {
    add_host_records();
    add_kernels();
    return std::move(calls_);
  }

 private:
  /// What an event hands down to those within it.
  struct Context {
    TracedCollective::Caller caller = TracedCollective::Caller::kOther;
    std::optional<std::size_t> call;
  };
  /// Gloo runs a reduce-scatter as an all-reduce.
  using TransferKey = std::pair<TraceNode::Kind, std::optional<double>>;
  static TransferKey key_of(const CollectiveRecord& record) {
    using enum TraceNode::Kind;
    return {record.kind == kReduceScatter ? kAllreduce : record.kind,
            record.kind == kBarrier ? std::nullopt : record.in};
  }

  void add_host_records() {
    using enum CollectiveRecord::Level;
    const bool has_operators =
        std::ranges::any_of(trace_.records, [](const CollectiveRecord& record) { return record.level == kOperator; });
    std::vector<Context> contexts;
    contexts.reserve(trace_.host.size());
    for (const HostEvent& event : trace_.host) {
      Context context = event.parent ? contexts[*event.parent] : Context();
      context.caller = caller_within(event, context.caller);
      if (event.record) {
        const CollectiveRecord& record = trace_.records[*event.record];
        const bool transfer = record.level == kHostBackend;
        if (!context.call && transfer && has_operators) {
          context.call = call_of_transfer(record);
        } else if (!context.call) {
          context.call = calls_.size();
          calls_.push_back(new_call(record, event.start, transfer ? event.start : event.end));
          calls_.back().traced.caller = context.caller;
          queued_[key_of(record)].push_back(*context.call);
        }
        if (context.call) add_record(calls_[*context.call], record, event);
      }
      contexts.push_back(context);
    }
  }

  static void add_record(RecordedCall& call, const CollectiveRecord& record, const HostEvent& event) {
    call.learn(record);
    if (record.level == CollectiveRecord::Level::kHostBackend)
      call.carried(TracedCollective::Carrier::kHost, call.traced.called, event.end);
    call.launched = call.launched || record.level == CollectiveRecord::Level::kLaunch;
  }

  /// A backend's threads take calls in order. A call on a list of tensors has a transfer for each, of another size.
  std::optional<std::size_t> call_of_transfer(const CollectiveRecord& transfer) {
    const TransferKey key = key_of(transfer);
    for (const TransferKey& each : {key, TransferKey{key.first, std::nullopt}}) {
      for (std::deque<std::size_t>& queue = queued_[each]; !queue.empty();) {
        const std::size_t index = queue.front();
        queue.pop_front();
        if (!calls_[index].launched && calls_[index].traced.carrier == TracedCollective::Carrier::kUnseen) return index;
      }
    }
    return calls_.empty() ? std::nullopt : std::optional(calls_.size() - 1);
  }

  void add_kernels() {
    std::vector<const CollectiveKernel*> strays;
    for (const CollectiveKernel& kernel : trace_.collective_kernels) {
      const double launched = kernel.launched.value_or(-1);
      const auto after =
          std::ranges::upper_bound(calls_, launched, {}, [](const RecordedCall& call) { return call.traced.called; });
      if (after != calls_.begin() && launched <= std::prev(after)->traced.returned) {
        add_kernel(*std::prev(after), kernel);
      } else {
        strays.push_back(&kernel);
      }
    }
    add_stray_kernels(strays);
  }

  static void add_kernel(RecordedCall& call, const CollectiveKernel& kernel) {
    call.learn(kernel.record);
    call.carried(TracedCollective::Carrier::kDevice, kernel.start, kernel.end);
  }

  /// A group of calls, such as batch_isend_irecv's, launches one kernel after the last of them. A kernel without a
  /// recorded launch is that of the oldest call that has none. Any other is a call of its own, such as Horovod's.
  void add_stray_kernels(const std::vector<const CollectiveKernel*>& strays) {
    const std::size_t recorded = calls_.size();
    std::size_t next = 0;
    for (const CollectiveKernel* kernel : strays) {
      bool claimed = false;
      for (; next < recorded && calls_[next].traced.called <= kernel->launched.value_or(kernel->start); ++next) {
        if (calls_[next].traced.carrier != TracedCollective::Carrier::kUnseen) continue;
        if (claimed && !kernel->launched) break;
        calls_[next].carried(TracedCollective::Carrier::kDevice, kernel->start, kernel->end);
        claimed = true;
      }
      if (claimed) continue;
      const double launched = kernel->launched.value_or(-1);
      add_kernel(calls_.emplace_back(new_call(kernel->record, launched, launched)), *kernel);
    }
  }

  const KinetoTrace& trace_;
  std::vector<RecordedCall> calls_;
  std::map<TransferKey, std::deque<std::size_t>> queued_;  ///< Calls whose transfer may be still to come.
};

/// The two buffers of a gather or a scatter: one rank's part, and the whole.
struct PartAndWhole {
  std::optional<double> part, whole;
};

std::optional<PartAndWhole> part_and_whole(const CollectiveRecord& record) {
  using enum TraceNode::Kind;
  if (record.kind == kAllgather || record.kind == kGather) return PartAndWhole{record.in, record.out};
  if (record.kind == kReduceScatter || record.kind == kScatter) return PartAndWhole{record.out, record.in};
  return std::nullopt;
}

/// Zero if unknown.
Count ranks_of_call(const CollectiveRecord& record, Count job) {
  if (record.group_ranks > 0) return std::min(record.group_ranks, job);
  const auto [part, whole] = part_and_whole(record).value_or(PartAndWhole());
  if (!part || !whole || *part < 1 || *whole <= *part) return 0;
  return std::llround(std::min(*whole / *part, static_cast<double>(job)));
}

std::optional<double> whole_buffer(const CollectiveRecord& record, Count ranks) {
  if (record.kind == TraceNode::Kind::kBarrier) return 0;
  const auto [part, whole] = part_and_whole(record).value_or(PartAndWhole());
  if (part && whole <= part) return std::min<double>(*part * static_cast<double>(ranks), kLargestCount);
  return std::max(record.in, record.out);
}

/// A group that reaches from one end of the job to the other grows with the job.
StatedGroup group_of_call(Count ranks, Count stride, Count job) {
  if (stride == 0 || job % (ranks * stride) != 0 || ranks == 1) stride = 1;
  return {ranks * stride == job ? 0 : ranks, stride};
}

}  // namespace

std::vector<TracedCollective> traced_collectives(const KinetoTrace& trace) {
  std::vector<TracedCollective> collectives;
  for (const RecordedCall& call : CallFinder(trace).find()) {
    const CollectiveRecord& record = call.record;
    TracedCollective& traced = collectives.emplace_back(call.traced);
    const Count ranks = ranks_of_call(record, trace.ranks);
    traced.kind = record.kind;
    traced.elements = whole_buffer(record, ranks > 0 ? ranks : trace.ranks);
    traced.type = record.type.value_or(ElementType());
    if (ranks > 0) traced.group = group_of_call(ranks, record.group_stride, trace.ranks);
  }
  std::ranges::stable_sort(collectives, {}, &TracedCollective::called);
  return collectives;
}

}  // namespace epochcast::studies
