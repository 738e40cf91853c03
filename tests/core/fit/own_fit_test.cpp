#include "core/fit/own_fit.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/fit/calibration.hpp"
#include "core/fit/linear_fit.hpp"
#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

const Parameter* const kTheirs = &Parameter::named("toy.theirs.level", 0.5);
const Parameter* const kMine = &Parameter::named("toy.mine.level", 1);

/// Others have found `theirs` to be 0.2, with a variance of 1 / (96 + 4). The user has measured the sum of it and
/// `mine` once, with a noise of 0.1.
Calibration with_one_own_row() {
  const Calibration shared = Calibration().with("toy", {{{kTheirs, 0.2}}, {{0, 0, 96}}});
  return shared.with_own_fit("toy", {{{kMine, 0.7}}, {Traced(0, {{kTheirs, 10}, {kMine, 10}})}});
}

TEST(OwnFit, ASharedParameterKeepsItsValueAndItsDoubt) {
  const Calibration calibration = with_one_own_row();
  const Traced theirs = calibration.effect(kTheirs->name, 0.5);
  EXPECT_EQ(theirs.value(), 0.2);
  EXPECT_NEAR(calibration.variance(theirs), 0.01, 1e-12);
  EXPECT_FALSE(calibration.shared().knows(kMine->name));
}

// `mine` has the variance 1/101 given `theirs`, and moves by -100/101 of its error.
TEST(OwnFit, AnOwnParameterMakesUpForTheSharedOnes) {
  const Calibration calibration = with_one_own_row();
  const Traced mine = calibration.effect(kMine->name, 1);
  EXPECT_NEAR(calibration.variance(mine), 1.0 / 101 + std::pow(100.0 / 101, 2) * 0.01, 1e-12);
  const Traced sum = mine + calibration.effect(kTheirs->name, 0.5);
  EXPECT_NEAR(sum.value(), 0.9, 1e-12);
  EXPECT_NEAR(calibration.variance(sum), 1.0 / 101 + std::pow(1.0 / 101, 2) * 0.01, 1e-12);
}

TEST(OwnFit, OneThatOthersFittedTooStartsFromTheirValueWithItsPriorsSpread) {
  const Calibration calibration =
      with_one_own_row().with_own_fit("toy", {{{kTheirs, 0.3}}, {Traced(0, {{kTheirs, 2}})}});
  const Traced level = calibration.effect(kTheirs->name, 0.5);
  EXPECT_NEAR(level.value(), 0.5, 1e-12);
  EXPECT_NEAR(calibration.variance(level), 1.0 / (4 + 4), 1e-12);
  EXPECT_FALSE(calibration.knows(kMine->name));
}

TEST(OwnFit, ItsFileGivesTheSameAndABadIndexIsRefused) {
  const Calibration calibration = with_one_own_row();
  const Input file(calibration.own_fit("toy")->to_json(), "mine.json");
  const Calibration again = calibration.with_own_fit("toy", OwnFit::from_json(file));
  EXPECT_DOUBLE_EQ(again.variance(again.effect(kMine->name, 1)),
                   calibration.variance(calibration.effect(kMine->name, 1)));
  EXPECT_THAT(refusal([&] { return OwnFit::from_json(file.with("slopes.0", "2:1", "mine.json")); }),
              testing::HasSubstr("is not an earlier parameter's index"));
}

// Measurements of 1 and 3, each with a noise of 1, under a prior of 0 and 1.
TEST(LinearFit, GivesTheMeanOfThePriorAndTheRowsWithAndWithoutEach) {
  const std::vector<Residual> rows{{Traced(-1, {{kMine, 1}}), 1}, {Traced(-3, {{kMine, 1}}), 1}};
  const LinearFit fit(rows);
  EXPECT_NEAR(fit.estimates().front().value, 4.0 / 3, 1e-12);
  EXPECT_NEAR(fit.variances().front(), 1.0 / 3, 1e-12);
  EXPECT_NEAR(fit.without(rows[1]).error, 0.5 - 3, 1e-12);
  EXPECT_NEAR(fit.without(rows[1]).sd, std::sqrt(0.5), 1e-12);
  EXPECT_NEAR(fit.predict(Traced(0, {{kMine, 1}, {kTheirs, 2}})).sd, std::sqrt(1.0 / 3 + 1), 1e-12);
}

}  // namespace
}  // namespace epochcast::tests
