// Job graphs written by hand, on links of 25 GB/s without latency. A ring all-reduces 100 MB over four ranks in 6 ms.

#include "models/lowering/lowering.hpp"

#include "studies/formats/library_format.hpp"
#include "tests/machines.hpp"

namespace epochcast::tests {
namespace {

/// Every test runs folded, and with every rank and message.
class Lowered : public testing::TestWithParam<bool> {
 protected:
  static Task ring(Stream stream, RankGroups groups = {}, double bytes = 1e8) {
    return {.stream = stream,
            .work = work::Collective{{CollectiveOp::kAllreduce, Bytes(bytes), "ring", groups}, &find_library("ideal")}};
  }

  /// When each task ends, in milliseconds, if all start together.
  std::vector<double> ends_of(const std::vector<Task>& tasks, Count nodes, Count devices = 1) {
    JobGraph graph;
    const TaskId start = graph.add({.work = work::Barrier{}});
    for (Task task : tasks) {
      task.after = {{start}};
      graph.readings.push_back({{start, graph.add(std::move(task))}});
    }
    JobMachine machine(platform_, {{nodes, nodes * devices}}, calibration_, notes_);
    const Timeline timeline = simulate(lower(graph, machine, {.exhaustive = GetParam()}).plan);
    std::vector<double> ends;
    for (const Breakdown& reading : std::span(timeline.readings).subspan(1))
      ends.push_back(1e3 * reading.total.value());
    return ends;
  }

  static auto end_at(const std::vector<double>& milliseconds) {
    return testing::Pointwise(testing::DoubleNear(1e-6), milliseconds);
  }

  Platform platform_ = flat_machine(R"({"network": {"latency": "0 us"}})");
  Calibration calibration_;
  Notes notes_;
};

TEST_P(Lowered, KnownAnswer16TwoCommunicators) {
  EXPECT_THAT(ends_of({ring(0)}, 4), end_at({6}));
  EXPECT_THAT(ends_of({ring(0), ring(1)}, 4), end_at({12, 12}));
  // Two communicators of four ranks each, on disjoint nodes.
  EXPECT_THAT(ends_of({ring(0, {4, 1})}, 8), end_at({6}));
}

TEST_P(Lowered, OneStreamRunsItsCollectivesInTurn) { EXPECT_THAT(ends_of({ring(0), ring(0)}, 4), end_at({6, 12})); }

TEST_P(Lowered, TheLongerOfTwoCollectivesGetsTheLinksBack) {
  EXPECT_THAT(ends_of({ring(0), ring(1, {}, 3e8)}, 4), end_at({12, 24}));
}

TEST_P(Lowered, CollectivesOnDifferentLevelsDoNotMeet) {
  platform_ =
      flat_machine(R"({"node": {"devices": 4, "nics": 4, "fabric": {"bandwidth": "100 GB/s", "latency": "0 us"}},
      "network": {"latency": "0 us"}})");
  EXPECT_THAT(ends_of({ring(0, {4, 1}), ring(1, {4, 4})}, 4, 4), end_at({1.5, 6}));
}

TEST_P(Lowered, ACollectiveTakesItsShareOfTheDevice) {
  Task exchange = ring(1);
  std::get<work::Collective>(exchange.work).device_share = 0.25;
  // The kernels lose a quarter of the 6 ms.
  const Task kernels{.work = work::Compute{Seconds(10e-3), Limit::kDeviceArithmetic}};
  EXPECT_THAT(ends_of({kernels, exchange}, 4), end_at({11.5, 6}));
}

INSTANTIATE_TEST_SUITE_P(Exhaustive, Lowered, testing::Bool());

}  // namespace
}  // namespace epochcast::tests
