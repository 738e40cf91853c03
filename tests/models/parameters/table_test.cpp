#include "models/parameters/table.hpp"

#include <algorithm>
#include <cmath>

#include "core/fit/calibration.hpp"
#include "core/fit/posterior.hpp"
#include "core/input/catalog.hpp"
#include "models/parameters/runs.hpp"
#include "tests/support.hpp"

namespace epochcast::tests {
namespace {

TEST(ParameterTable, EffectsMoveATermFromItsMedianWithinItsBounds) {
  const Traced effect = Calibration().effect("test.effect", 1);
  const Duration launch = run_term::kLaunch.at(effect + std::log(2));
  EXPECT_NEAR(launch.value(), 2e-6 * run_term::kLaunch.median, 1e-15);
  EXPECT_DOUBLE_EQ(launch.amount().slopes().at(0).slope, launch.value());
  EXPECT_DOUBLE_EQ(run_term::kGeneration.at(effect - 1).value(), run_term::kGeneration.median - 1);

  const Traced bounded = run_term::kJitter.at(effect + 50);
  EXPECT_EQ(bounded.value(), run_term::kJitter.bounds.most);
  EXPECT_TRUE(bounded.slopes().empty());
}

TEST(ParameterTable, EveryShippedParameterIsAnEffectOnAListedTerm) {
  const Calibration shipped = Calibration::shipped();
  for (const std::string_view domain : catalog_names("calibration")) {
    for (const Posterior::Estimate& estimate : shipped.posterior(domain).estimates) {
      std::string_view name = estimate.parameter->name;
      if (name.starts_with("runs.convergence.")) continue;
      name = name.substr(0, name.find(".2^"));  // A knot of a curve.
      const auto names_it = [&](const TermDefinition* term) { return name.ends_with("." + std::string(term->name)); };
      EXPECT_TRUE(std::ranges::any_of(parameter_table(), [&](const TableSection& section) {
        return section.domain == domain && std::ranges::any_of(section.terms, names_it);
      })) << name;
    }
  }
}

}  // namespace
}  // namespace epochcast::tests
