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

PlanRef one_message(double bytes, double bandwidth = 25e9, double latency = 1e-6) {
  Plan plan;
  plan.transfer({"message", "communication", "latency"}, Bytes(bytes), {{plan.resource("link", Bandwidth(bandwidth))}},
                Seconds(latency));
  return share(std::move(plan));
}

TEST(Engine, AMessageTakesLatencyPlusSizeOverBandwidthAtAnyScale) {
  for (const double bytes : {0.0, 0.001, 8.0, 1e8, 1.3e18}) {
    const double expected = 1e-6 + bytes / 25e9;
    EXPECT_NEAR(simulate(one_message(bytes)).makespan.value(), expected, expected * 1e-10) << bytes;
  }
  EXPECT_EQ(simulate(one_message(8)).bottleneck(), "latency");
  EXPECT_EQ(simulate(one_message(1e8)).bottleneck(), "link");
  EXPECT_EQ(simulate(share(Plan())).bottleneck(), "none");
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
      for (const Use use : flows[f].route) load[use.resource] += use.weight;
    }
    double step = INFINITY;
    for (std::size_t r = 0; r < spare.size(); ++r) step = load[r] > 0 ? std::min(step, spare[r] / load[r]) : step;
    for (std::size_t r = 0; r < spare.size(); ++r) spare[r] -= step * load[r];
    for (const std::size_t f : rising) rates[f] += step;
    std::erase_if(rising, [&](std::size_t f) {
      return std::any_of(flows[f].route.begin(), flows[f].route.end(),
                         [&](Use u) { return spare[u.resource] < 1e-12; });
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
    for (double& capacity : capacities) plan.resource("link", Bandwidth(capacity = amount(random)));
    std::vector<OracleFlow> flows(12);
    for (OracleFlow& flow : flows) {
      flow = {amount(random), amount(random)};
      for (ResourceId r = random() % 6; r < 6; r += 1 + random() % 4) {
        flow.route.push_back({r, static_cast<std::uint32_t>(1 + random() % 3)});
      }
      plan.transfer({}, Bytes(flow.left), flow.route, Seconds(flow.start));
    }
    const Timeline timeline = simulate(share(std::move(plan)));
    run_oracle(flows, capacities);
    for (std::size_t f = 0; f < flows.size(); ++f) EXPECT_NEAR(timeline.spans[f].finish.value(), flows[f].finish, 1e-7);
  }
}

TEST(Engine, CallsAndReplaysAgreeAndBookTheirCriticalPath) {
  for (const bool replayed : {false, true}) {
    Plan plan;
    const ActivityId compute = plan.delay({"forward", "compute", "device"}, Seconds(0.5));
    plan.delay({"hidden", "input", "disk"}, Seconds(0.6));
    replayed ? plan.replay({}, one_message(1e8), 100, {compute}) : plan.call({}, one_message(1e8), 100, {compute});
    const Timeline timeline = simulate(share(std::move(plan)));
    EXPECT_NEAR(timeline.makespan.value(), 0.9001, 1e-9);
    EXPECT_NEAR(timeline.by_category.at("communication").value(), 0.4001, 1e-9);
    EXPECT_NEAR(timeline.by_limit.at("link").value(), 0.4, 1e-9);
    EXPECT_FALSE(timeline.by_category.contains("input"));
  }
}

TEST(Engine, TheMakespanHasTheSlopesOfItsCriticalPath) {
  const Parameter& efficiency = Parameter::named("test.efficiency", 1);
  Plan plan;
  const ResourceId link = plan.resource("link", Bandwidth(10) * exp(Traced(0, {{&efficiency, 1}})));
  plan.transfer({}, Bytes(10), {{link}});
  plan.transfer({}, Bytes(20), {{link}});
  const Traced makespan = simulate(share(std::move(plan))).makespan.amount();
  ASSERT_EQ(makespan.slopes().size(), 1);
  EXPECT_NEAR(makespan.slopes()[0].slope, -3, 1e-9);
}

TEST(Engine, AFaultIsAnExceptionAndTheNextCallWorks) {
  EXPECT_THROW(run_job("no such job", ""), EngineError);
  EXPECT_THROW(run_job("plans", "not a plan"), EngineError);
  EXPECT_THROW(Plan().delay({}, Seconds(NAN)), EngineError);
  EXPECT_NEAR(simulate(one_message(1e8)).makespan.value(), 4.001e-3, 1e-12);
}

TEST(Engine, AnInterruptStopsALongSimulation) {
  Plan plan;
  plan.replay({}, one_message(8), 1'000'000'000);
  const InterruptScope scope([] { throw Interrupted(); });
  EXPECT_THROW(simulate(share(std::move(plan))), Interrupted);
}

TEST(Engine, ThreadsAndForkedChildrenGetTheSameBits) {
  const double expected = simulate(one_message(12345)).makespan.value();
  parallel_for(
      16, [&](std::size_t) { EXPECT_EQ(simulate(one_message(12345)).makespan.value(), expected); }, 4);
  const pid_t child = fork();
  if (child == 0) _exit(simulate(one_message(12345)).makespan.value() == expected ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(simulate(one_message(12345)).makespan.value(), expected);
}

}  // namespace
}  // namespace epochcast::tests
