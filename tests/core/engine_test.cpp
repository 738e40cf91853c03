#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "core/engine/client.hpp"
#include "core/engine/timeline.hpp"
#include "core/errors.hpp"
#include "core/parallel.hpp"
#include "tests/namespace.hpp"

namespace epochcast::tests {
namespace {

enum : Cause { kLatency, kLink, kDevice, kDisk };
enum : Account { kCommunication, kCompute, kInput };

PlanRef one_message(double bytes, double bandwidth = 25e9, double latency = 1e-6) {
  Plan plan;
  plan.transfer({"message", kCommunication}, Bytes(bytes), {{plan.resource(kLink, Bandwidth(bandwidth))}},
                {{kLatency, Seconds(latency)}});
  return share(std::move(plan));
}

double of_cause(const Timeline& timeline, Cause cause) {
  double sum = 0;
  for (const Breakdown::Share& share : timeline.breakdown().shares)
    sum += share.cause == cause ? share.time.value() : 0;
  return sum;
}

TEST(Engine, AMessageTakesLatencyPlusSizeOverBandwidthAtAnyScale) {
  for (const double bytes : {0.0, 0.001, 8.0, 1e8, 1.3e18}) {
    const double expected = 1e-6 + bytes / 25e9;
    const Timeline timeline = simulate(one_message(bytes));
    EXPECT_NEAR(timeline.length.value(), expected, expected * 1e-10) << bytes;
    EXPECT_NEAR(of_cause(timeline, kLink), bytes / 25e9, expected * 1e-10) << bytes;
  }
  EXPECT_TRUE(simulate(share(Plan())).breakdown().shares.empty());
}

struct OracleFlow {
  double start, left;
  Route route;
  double finish = -1;
};

/// Max-min fair rates by progressive filling.
std::vector<double> fair_rates(const std::vector<OracleFlow>& flows, std::vector<double> spare, double now) {
  std::vector<double> rates(flows.size());
  std::vector<std::size_t> rising;
  for (std::size_t f = 0; f < flows.size(); ++f) {
    if (flows[f].start <= now && flows[f].finish < 0) rising.push_back(f);
  }
  while (!rising.empty()) {
    std::vector<double> load(spare.size());
    for (const std::size_t f : rising) {
      for (const ResourceUse use : flows[f].route) load[use.resource] += use.weight;
    }
    double step = INFINITY;
    for (std::size_t r = 0; r < spare.size(); ++r) step = load[r] > 0 ? std::min(step, spare[r] / load[r]) : step;
    for (std::size_t r = 0; r < spare.size(); ++r) spare[r] -= step * load[r];
    for (const std::size_t f : rising) rates[f] += step;
    std::erase_if(rising, [&](std::size_t f) {
      return std::any_of(flows[f].route.begin(), flows[f].route.end(),
                         [&](ResourceUse u) { return spare[u.resource] < 1e-12; });
    });
  }
  return rates;
}

void run_oracle(std::vector<OracleFlow>& flows, const std::vector<double>& capacities) {
  for (double now = 0;;) {
    const std::vector<double> rates = fair_rates(flows, capacities, now);
    double next = INFINITY;
    for (std::size_t f = 0; f < flows.size(); ++f) {
      if (flows[f].start > now) next = std::min(next, flows[f].start);
      if (rates[f] > 0) next = std::min(next, now + flows[f].left / rates[f]);
    }
    if (std::isinf(next)) return;
    for (std::size_t f = 0; f < flows.size(); ++f) {
      flows[f].left -= rates[f] * (next - now);
      if (rates[f] > 0 && flows[f].left < 1e-11) flows[f].finish = next;
    }
    now = next;
  }
}

TEST(Engine, WeightedFlowsWithMixedLatenciesShareMaxMinFairly) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> amount(0.1, 3);
  for (int trial = 0; trial < 40; ++trial) {
    Plan plan;
    std::vector<double> capacities(6);
    for (double& capacity : capacities) plan.resource(kLink, Bandwidth(capacity = amount(random)));
    std::vector<OracleFlow> flows(12);
    for (OracleFlow& flow : flows) {
      flow = {amount(random), amount(random)};
      for (ResourceId r = random() % 6; r < 6; r += 1 + random() % 4) {
        flow.route.push_back({r, static_cast<std::uint32_t>(1 + random() % 3)});
      }
      plan.transfer({}, Bytes(flow.left), flow.route, {{kLatency, Seconds(flow.start)}});
    }
    const Timeline timeline = simulate(share(std::move(plan)));
    run_oracle(flows, capacities);
    for (std::size_t f = 0; f < flows.size(); ++f) EXPECT_NEAR(timeline.spans[f].finish.value(), flows[f].finish, 1e-7);
  }
}

TEST(Engine, ACallBooksItsCriticalPath) {
  Plan plan;
  const ActivityId compute = plan.delay({"forward", kCompute}, {{kDevice, Seconds(0.5)}});
  plan.delay({"hidden", kInput}, {{kDisk, Seconds(0.6)}});
  plan.call({}, one_message(1e8), 100, {compute});
  const Timeline timeline = simulate(share(std::move(plan)));
  EXPECT_NEAR(timeline.length.value(), 0.9001, 1e-9);
  EXPECT_NEAR(timeline.breakdown().of_account(kCommunication).value(), 0.4001, 1e-9);
  EXPECT_NEAR(of_cause(timeline, kLink), 0.4, 1e-9);
  EXPECT_EQ(timeline.breakdown().of_account(kInput).value(), 0);
}

/// So many messages of 1 B in a row, on a link of 1 B/s that another flow may use too.
PlanRef replayed_messages(std::uint64_t repeats, double other_bytes) {
  Plan plan, one;
  const Route link{{plan.resource(kLink, Bandwidth(1))}};
  one.transfer({}, Bytes(1), link);
  plan.replay({}, share(std::move(one)), repeats);
  plan.transfer({}, Bytes(other_bytes), link);
  plan.explain_by(one_message(1));
  return share(std::move(plan));
}

TEST(Engine, AReplaySharesTheResourcesOfItsPlan) {
  const Timeline timeline = simulate(replayed_messages(10, 3));
  EXPECT_NEAR(timeline.spans[0].finish.value(), 13, 1e-9);
  EXPECT_NEAR(timeline.spans[1].finish.value(), 6, 1e-9);
}

TEST(Engine, AnUndisturbedPlanIsSimulatedOnceHoweverOftenItIsReplayed) {
  Plan plan, one;
  one.transfer({}, Bytes(3), {{plan.resource(kLink, Bandwidth(2))}});
  one.set_undisturbed();
  const PlanRef message = share(std::move(one));
  plan.replay({}, message, 1'000'000'000, {plan.replay({}, message, 2)});
  plan.explain_by(one_message(1));
  const Timeline timeline = simulate(share(std::move(plan)));
  EXPECT_NEAR(timeline.spans[0].finish.value(), 3, 1e-4);
  EXPECT_NEAR(timeline.spans[1].finish.value(), 1.5e9 + 3, 1e3);
}

TEST(Engine, AScaledCapacitySlowsTheFlowsUnderWay) {
  // 10 s of work, at a quarter of the rate from 2 s to 6 s. Its second part starts in between.
  Plan plan;
  const Route device{{plan.resource(kDevice, Bandwidth(1))}};
  plan.transfer({"kernels", kCompute}, Bytes(7.5), device, {},
                {plan.transfer({"kernels", kCompute}, Bytes(2.5), device)});
  const ActivityId taken = plan.scale_capacity(device, 0.25, {plan.delay({}, {{kDisk, Seconds(2)}})});
  plan.scale_capacity(device, 4, {plan.delay({"collective", kCommunication}, {{kLink, Seconds(4)}}, {taken})});
  const Timeline timeline = simulate(share(std::move(plan)));
  EXPECT_NEAR(timeline.length.value(), 13, 1e-9);
  EXPECT_NEAR(of_cause(timeline, kDevice), 10, 1e-9);
  EXPECT_NEAR(of_cause(timeline, kLink), 3, 1e-9);
  EXPECT_NEAR(of_cause(timeline, kDisk), 0, 1e-9);
}

TEST(Engine, AReadingIsASumOfFinishingTimes) {
  Plan plan;
  const ActivityId first = plan.delay({}, {{kDisk, Seconds(5)}});
  const ActivityId second = plan.delay({}, {{kDevice, Seconds(2)}}, {first});
  plan.read({{{second, 10}, {first, -10}}});
  const PlanRef steady = share(std::move(plan));
  EXPECT_NEAR(of_cause(simulate(steady), kDevice), 20, 1e-9);
  Plan caller;
  caller.call({}, steady, 3);
  EXPECT_NEAR(simulate(share(std::move(caller))).length.value(), 60, 1e-9);
}

/// Every size, wait and capacity has a parameter of its own, which is `shift` for the one numbered `shifted`.
PlanRef contended_plan(unsigned seed, std::size_t shifted, double shift, std::vector<const Parameter*>& parameters) {
  std::mt19937 random(seed);
  parameters.clear();
  const auto amount = [&] {
    const double value = parameters.size() == shifted ? shift : 0;
    parameters.push_back(&Parameter::named("test." + std::to_string(parameters.size()), 1));
    return std::uniform_real_distribution<double>(0.2, 3)(random) * exp(Traced(value, {{parameters.back(), 1}}));
  };
  Plan plan;
  for (int r = 0; r < 4; ++r) plan.resource(kLink, Rate(amount()));
  for (ActivityId id = 0; id < 12; ++id) {
    Route route;
    for (ResourceId r = random() % 4; r < 4; r += 1 + random() % 3)
      route.push_back({r, static_cast<std::uint32_t>(1 + random() % 3)});
    Plan::After after;
    if (id > 3) after.push_back(random() % id);
    id == 6 ? plan.scale_capacity(route, amount() / 4, after)
            : plan.transfer({}, Volume(amount()), route, {{kLatency, Duration(amount())}}, after);
  }
  return share(std::move(plan));
}

TEST(Engine, SlopesUnderContentionAgreeWithFiniteDifferences) {
  constexpr double kStep = 1e-6;
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::vector<const Parameter*> parameters;
    std::vector<PlanRef> plans{contended_plan(seed, 0, 0, parameters)};
    for (std::size_t p = 0; p < parameters.size(); ++p) plans.push_back(contended_plan(seed, p, kStep, parameters));
    const std::vector<Timeline> timelines = simulate(plans);
    for (std::size_t p = 0; p < parameters.size(); ++p) {
      double slope = 0;
      for (const Traced::Slope& each : timelines[0].length.amount().slopes())
        slope += each.parameter == parameters[p] ? each.slope : 0;
      EXPECT_NEAR(slope, (timelines[p + 1].length - timelines[0].length).value() / kStep, 2e-3) << seed << " " << p;
    }
  }
}

TEST(Engine, AFaultIsAnExceptionAndTheNextCallWorks) {
  EXPECT_THROW(run_job("no such job", ""), EngineError);
  EXPECT_THROW(run_job("plans", "not a plan"), EngineError);
  EXPECT_THROW(Plan().delay({}, {{kLatency, Seconds(NAN)}}), EngineError);
  EXPECT_NEAR(simulate(one_message(1e8)).length.value(), 4.001e-3, 1e-12);
}

TEST(Engine, AnInterruptStopsALongSimulation) {
  const InterruptScope scope([] { throw Interrupted(); });
  EXPECT_THROW(simulate(replayed_messages(1'000'000'000, 0)), Interrupted);
}

TEST(Engine, ThreadsAndForkedChildrenGetTheSameBits) {
  const double expected = simulate(one_message(12345)).length.value();
  parallel_for(
      16, [&](std::size_t) { EXPECT_EQ(simulate(one_message(12345)).length.value(), expected); }, 4);
  const pid_t child = fork();
  if (child == 0) _exit(simulate(one_message(12345)).length.value() == expected ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(simulate(one_message(12345)).length.value(), expected);
}

}  // namespace
}  // namespace epochcast::tests
