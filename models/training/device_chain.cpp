#include "models/training/device_chain.hpp"

#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "models/training/stragglers.hpp"

namespace epochcast::models {
namespace {

StepTime with_communication(StepTime step, const Timeline& timeline, double passes) {
  step.time = timeline.makespan / passes;
  TimePart exposed{"communication", step.time.plain(), "none"};
  for (const TimePart& part : step.parts) exposed.time = exposed.time - part.time;
  if (exposed.time < 1e-12 * step.time) exposed.time = Seconds(0);
  Seconds longest;
  for (const auto& [limit, time] : timeline.by_limit) {
    if (limit == "framework" || limit == "stragglers" || limit == step.parts[0].limit || time <= longest) continue;
    longest = time;
    exposed.limit = limit;
  }
  step.parts.push_back(exposed);
  return step;
}

}  // namespace

Exchanges::Exchanges(const StepContext& context)
    : context_(context),
      slowdown_(1 + RunTerms(context.scenario, context.calibration).overhead(run_term::kExchangeSlowdown)) {}

void Exchanges::add(const LayerWork& layer, bool with_batchnorm) {
  if (layer.halo.value() > 0) ++halos_[layer.halo.value()];
  // Statistics are a few kilobytes, so latency rules, and sizes within a factor of two can share a plan.
  if (with_batchnorm && batchnorm_ranks() > 1 && layer.statistics.value() > 0) {
    ++statistics_[std::exp2(std::ceil(std::log2(layer.statistics.value())))];
  }
}

void Exchanges::flush(Plan& plan, Plan::After& last) {
  const auto run = [&](const char* name, const CollectiveCall& call, int times) {
    last = {plan.call({name, "communication"}, context_.communicator.plan(call).plan, slowdown_ * times, last)};
  };
  const RankGroups replica{context_.scenario.layout.model_parallel};
  for (const auto& [bytes, times] : std::exchange(halos_, {})) {
    run("halo exchange", {CollectiveOp::kHalo, Bytes(bytes), "default", replica, context_.device.work.grid}, times);
  }
  for (const auto& [bytes, times] : std::exchange(statistics_, {})) {
    run("batch norm", {CollectiveOp::kAllreduce, Bytes(bytes), "default", {batchnorm_ranks()}}, times);
  }
}

Count Exchanges::batchnorm_ranks() const {
  return context_.scenario.layout.batchnorm_group * context_.scenario.layout.model_parallel;
}

DeviceChain::DeviceChain(const StepContext& context)
    : context_(context), exchanges_(context), delay_factor_(straggler_factor(context, fields) - 1) {}

void DeviceChain::then(Label label, const Duration& time) {
  if (time.value() > 0) last = {plan.delay(std::move(label), time, last)};
}

void DeviceChain::wait_for_slowest(const Duration& time) {
  then({"slowest rank", "stragglers", "stragglers"}, time);
  waited_ += time.plain();
}

void DeviceChain::run_layer(const LayerWork& layer, const Duration& time, const char* pass) {
  pending_ += time;
  exchanges_.add(layer, true);
  if (context_.options.each_layer) flush(fmt::format("{} {}", layer.name, pass));
}

void DeviceChain::flush(std::string name) {
  exchanges_.flush(plan, last);
  const Duration time = std::exchange(pending_, {});
  // Ranks that are all faster than the modelled one shorten the pass itself.
  then({std::move(name), "compute", std::string(name_of(context_.device.limit))}, time * (1 + min(delay_factor_, 0)));
  waited_ += time.plain() * std::min(delay_factor_.value(), 0.0);
  wait_for_slowest(time * max(delay_factor_, 0));
}

PendingStep DeviceChain::finish() && {
  const Layout& layout = context_.scenario.layout;
  const DeviceWork& device = context_.device;
  then({"optimiser", "optimizer", std::string(name_of(device.limit))}, device.work.optimizer);
  const auto passes = static_cast<double>(layout.grad_accumulation);
  StepTime step{.samples = static_cast<double>(layout.global_batch())};
  step.parts = {{"compute", device.pass().plain() - device.launches, std::string(name_of(device.limit))},
                {"overhead", device.launches + device.host.plain(), "kernel launches and the framework"},
                {"optimizer", device.work.optimizer.plain() / passes, "the weight update"},
                {"stragglers", waited_ / passes, "the slowest rank"}};
  step.fields = std::move(fields);
  return {{share(std::move(plan))}, [step, passes](std::span<const Timeline> timelines) {
            return with_communication(step, timelines[0], passes);
          }};
}

}  // namespace epochcast::models
