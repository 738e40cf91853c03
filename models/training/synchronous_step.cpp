#include "models/training/synchronous_step.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "models/training/buckets.hpp"
#include "models/training/device_chain.hpp"
#include "models/training/push_pull.hpp"

namespace epochcast::models {
namespace {

/// Interpolates between SimGrid's times for a few sizes. It decides which gradients share a buffer, and what
/// share of a call is latency.
class ReduceTimes {
 public:
  ReduceTimes(Bytes largest, const std::function<PlanRef(Bytes)>& plan_of) {
    std::vector<PlanRef> plans;
    for (Bytes size{4}; sizes_.size() < 2 || sizes_.back() < largest; size = size * 8) {
      sizes_.push_back(size);
      plans.push_back(plan_of(size));
    }
    for (const Timeline& timeline : simulate(plans)) times_.push_back(timeline.makespan.plain());
  }

  Seconds operator()(Bytes size) const {
    const std::size_t above = std::lower_bound(sizes_.begin() + 1, sizes_.end() - 1, size) - sizes_.begin();
    const double share = (size - sizes_[above - 1]) / (sizes_[above] - sizes_[above - 1]);
    return times_[above - 1] + (times_[above] - times_[above - 1]) * share;
  }

 private:
  std::vector<Bytes> sizes_;
  std::vector<Seconds> times_;
};

class StepBuilder {
 public:
  explicit StepBuilder(const StepContext& context)
      : context_(context),
        sync_(context.scenario.sync),
        layout_(context.scenario.layout),
        layers_(context.device.work.layers),
        terms_(context.scenario, context.calibration),
        chain_(context),
        slowdown_(terms_.overhead(run_term::kReduceSlowdown)) {
    const Traced odds = terms_.overhead(run_term::kInterference);
    interference_ = odds / (1 + odds);
    if (sync_.method == SyncMethod::kPushPull) push_pull_.emplace(context);
    if (sync_.method != SyncMethod::kHorovod) return;
    if (layout_.training_nodes() > 1) transport_ = terms_.value(run_term::kTransport);
    hook_ = terms_.overhead(run_term::kGradientHook);
    // With its cache, ranks agree by all-reducing a few bits. Without it, each reports to rank 0, which answers all.
    const auto ranks = static_cast<double>(layout_.ranks());
    negotiation_ = (sync_.cache ? 2 * std::log2(ranks) : ranks) * terms_.overhead(run_term::kNegotiation);
  }

  PendingStep build() && {
    const bool shares = layout_.replicas() > 1;
    for (Count pass = 1; pass <= layout_.grad_accumulation; ++pass) {
      chain_.then({"framework", "overhead", "framework"}, context_.device.host);
      forward(pass == 1 && shares && sync_.rooted());
      backward(pass == layout_.grad_accumulation && shares);
    }
    chain_.last.insert(chain_.last.end(), queue_.begin(), queue_.end());
    return std::move(chain_).finish();
  }

 private:
  /// SC-B broadcasts all weights first. SC-OB and SC-OBR post one broadcast for each layer, which waits only for its
  /// own.
  void forward(bool broadcasts) {
    const bool by_layer = broadcasts && sync_.method != SyncMethod::kScB;
    if (broadcasts) queue_ = chain_.last;
    if (broadcasts && !by_layer) broadcast(context_.device.gradient());
    for (const LayerWork& layer : layers_) {
      if (by_layer && layer.gradient.value() > 0) {
        chain_.flush("forward");
        broadcast(layer.gradient);
      }
      chain_.run_layer(layer, layer.forward, "forward");
    }
    chain_.flush("forward");
  }

  void broadcast(Bytes weights) {
    enqueue("broadcast",
            context_.communicator.plan({CollectiveOp::kBcast, weights, sync_.bcast_algorithm, {layout_.ranks()}}).plan,
            weights, 1 + slowdown_);
    chain_.last.push_back(queue_.front());
  }

  void backward(bool reduces) {
    const std::vector<Bucket> buckets = reduces ? fill_buckets() : std::vector<Bucket>();
    auto bucket = buckets.begin();
    Duration hooks;
    const auto flush = [&] {
      chain_.flush("backward");
      chain_.then({"gradient hooks", "communication", "Horovod's gradient hooks"}, std::exchange(hooks, {}));
    };
    for (std::size_t done = 1; done <= layers_.size(); ++done) {
      const LayerWork& layer = layers_[layers_.size() - done];
      chain_.run_layer(layer, layer.backward, "backward");
      if (reduces && layer.gradient.value() > 0) hooks += hook_;
      if (done == layers_.size() || bucket == buckets.end() || bucket->layers != done) continue;
      flush();
      queue_.insert(queue_.end(), chain_.last.begin(), chain_.last.end());
      for (; bucket != buckets.end() && bucket->layers == done; ++bucket) send(*bucket, true);
    }
    flush();
    if (!reduces) return;
    // Interruptions of exponential length, whatever the pass's own: the longest of n has the mean H(n) times theirs.
    if (!context_.scenario.jitter.distribution) {
      chain_.wait_for_slowest(terms_.overhead(run_term::kNoise) * std::log(layout_.ranks()));
    }
    queue_.insert(queue_.end(), chain_.last.begin(), chain_.last.end());
    for (; bucket != buckets.end(); ++bucket) send(*bucket, false);
  }

  std::vector<Bucket> fill_buckets() {
    if (sync_.method != SyncMethod::kHorovod) return capped_buckets(layers_, sync_);
    times_.emplace(context_.device.gradient(), [&](Bytes size) { return reduction(size).plan; });
    const auto allreduce = [&](Bytes size) { return (*times_)(size)*stretch(size).value(); };
    return fused_buckets(layers_, sync_,
                         {chain_.pace(), negotiation_.plain(), hook_.plain(), allreduce, interference_.value()});
  }

  /// A collective's time in training over the library's own.
  [[nodiscard]] Traced stretch(Bytes fp32) const {
    if (!times_ || terms_.ideal()) return 1 + slowdown_;
    const double bytes_share = std::max(0.0, 1 - (*times_)(Bytes(4)) / (*times_)(fp32));
    return (1 + slowdown_) * (1 + (transport_ - 1) * bytes_share);
  }

  /// Every device of a replica holds all the weights, and has a part of their gradient.
  CollectivePlan reduction(Bytes fp32) {
    const CollectiveOp op = sync_.rooted() ? CollectiveOp::kReduce : CollectiveOp::kAllreduce;
    return context_.communicator.plan({op, fp32 * sync_.gradient_scale, sync_.algorithm, {layout_.ranks()}});
  }

  void send(const Bucket& bucket, bool overlapped) {
    const Bytes sent = bucket.bytes * sync_.gradient_scale;
    if (push_pull_) {
      queue_ = push_pull_->add(chain_.plan, sent, chain_.last);
      return;
    }
    if (bucket.negotiated) {
      queue_ = {
          chain_.plan.delay({"next cycle", "communication", "Horovod's cycle"}, bucket.wait + negotiation_, queue_)};
    }
    const CollectivePlan collective = reduction(bucket.bytes);
    if (sent > largest_) largest_ = sent, chain_.fields["algorithm"] = collective.algorithm;
    const std::string name = sync_.rooted() ? "reduce" : "all-reduce";
    const Traced stretched = stretch(bucket.bytes);
    enqueue(name, collective.plan, sent, stretched);
    if (!overlapped || terms_.ideal()) return;
    chain_.last = {chain_.plan.call({"backward, slowed by " + name, "communication"}, collective.plan,
                                    interference_ * stretched, chain_.last)};
  }

  void enqueue(const std::string& name, const PlanRef& collective, Bytes bytes, const Traced& stretched) {
    const Label label{name + " " + to_text(bytes), "communication"};
    if (stretched.value() < 1) {
      queue_ = {chain_.plan.call(label, collective, stretched, queue_)};
      return;
    }
    queue_ = {context_.options.exhaustive ? chain_.plan.replay(label, collective, 1, queue_)
                                          : chain_.plan.call(label, collective, 1, queue_)};
    if (terms_.ideal()) return;
    queue_ = {chain_.plan.call({name + ", slowed by training", "communication"}, collective, stretched - 1, queue_)};
  }

  const StepContext& context_;
  const SyncSpec& sync_;
  const Layout& layout_;
  const std::vector<LayerWork>& layers_;
  RunTerms terms_;
  DeviceChain chain_;
  Traced slowdown_, interference_, transport_ = 1;
  Duration hook_, negotiation_;
  std::optional<ReduceTimes> times_;
  std::optional<PushPull> push_pull_;
  Plan::After queue_;  ///< What the communicator's next operation waits for.
  Bytes largest_;
};

}  // namespace

PendingStep synchronous_step(const StepContext& context) { return StepBuilder(context).build(); }

PlanRef pass_exchanges(const StepContext& context, bool with_batchnorm) {
  Exchanges exchanges(context);
  for (const LayerWork& layer : context.device.work.layers) exchanges.add(layer, with_batchnorm);
  Plan plan;
  Plan::After last;
  exchanges.flush(plan, last);
  return share(std::move(plan));
}

}  // namespace epochcast::models
