#include "studies/readers/step_times.hpp"

#include <cmath>

#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

/// The steady part of a job that logs after each step, and whose steps took these times.
SteadySteps steady_of(const std::vector<double>& step_seconds) {
  StepMarks marks;
  double clock = 0;
  marks.reached(0, clock);
  for (std::size_t step = 0; step < step_seconds.size(); ++step) marks.reached(step + 1, clock += step_seconds[step]);
  return steady_steps(marks.stretches().front(), 0);
}

TEST(StepTimes, TheWarmUpLastsUntilAStepIsAsFastAsTheLaterOnes) {
  const SteadySteps steady = steady_of({30, 8, 2, 1.125, 1, 1, 1, 1, 1, 1});
  EXPECT_EQ(steady.steps(), 6);
  EXPECT_EQ(steady.step_seconds(), 1);
  EXPECT_EQ(steady.pause_seconds, 0);
}

TEST(StepTimes, TheSpreadIsThatOfTheSteadySteps) {
  const SteadySteps steady = steady_of({30, 0.9375, 1.0625, 1.0625, 0.9375});
  EXPECT_EQ(steady.step_seconds(), 1);
  EXPECT_EQ(steady.step_cv(), 0.0625);
}

TEST(StepTimes, ALoadersStallsStayInAndACheckpointAmongThemDoesNot) {
  std::vector<double> times{9};
  for (int cycle = 0; cycle < 20; ++cycle) times.insert(times.end(), {1, 1, 1, 5});
  times.push_back(302);
  const SteadySteps steady = steady_of(times);
  EXPECT_EQ(steady.steps(), 80);
  EXPECT_EQ(steady.step_seconds(), 2);
  EXPECT_EQ(steady.pause_seconds, 300);
}

TEST(StepTimes, RareSlowStepsArePauses) {
  std::vector<double> times(200, 0.5);
  times[50] = times[100] = times[150] = 4.5;
  EXPECT_EQ(steady_of(times).step_seconds(), 0.5);
  EXPECT_EQ(steady_of(times).pause_seconds, 12);
}

TEST(StepTimes, AStepThatGoesBackIsARestartUnlessAnotherRankRepeatsIt) {
  StepMarks marks;
  for (const double step : {10, 10, 20, 10, 20, 30, 40, 20, 30}) marks.averaged(step, 2);
  ASSERT_EQ(marks.stretches().size(), 2U);
  EXPECT_EQ(steady_steps(marks.stretches()[0], 0).steps(), 30);
  EXPECT_EQ(steady_steps(marks.stretches()[1], 0).steps(), 10);
}

TEST(StepTimes, AClockOfWholeSecondsIsReadWhereItMoves) {
  // Steps of 0.125 s, and after every 30 an evaluation of 2.25 s, so that each starts at the same point of a second.
  StepMarks marks;
  double clock = 0;
  for (int step = 1; step <= 600; ++step) {
    marks.reached(step, std::floor(clock += 0.125));
    if (step % 30 > 0) continue;
    marks.interrupt();
    clock += 2.25;
  }
  EXPECT_EQ(steady_steps(marks.stretches().front(), 1).step_seconds(), 0.125);
}

}  // namespace
}  // namespace epochcast::tests
