#include "studies/calibration/residual_spreads.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "core/fit/hold_out.hpp"
#include "core/interval.hpp"

namespace epochcast::studies {
namespace {

/// The least spread that, added to the parameters' own, puts 90% of the held-out errors inside their 90% intervals.
/// It is pooled with the spread so far, which counts as ten figures.
double unexplained_sd(const std::vector<HeldOut>& sample, double so_far) {
  constexpr double kWeightSoFar = 10;
  std::vector<double> needed;
  needed.reserve(sample.size());
  for (const auto& [error, sd] : sample) needed.push_back(std::max(0.0, std::pow(error / kNinetyPercent, 2) - sd * sd));
  const auto count = static_cast<double>(needed.size());
  // A new figure falls below the k-th smallest of n with the probability k / (n + 1), not k / n.
  const auto ninth_decile =
      needed.begin() + static_cast<std::ptrdiff_t>(std::min(count, std::ceil(0.9 * (count + 1)))) - 1;
  std::nth_element(needed.begin(), ninth_decile, needed.end());
  return std::sqrt((count * *ninth_decile + kWeightSoFar * so_far * so_far) / (count + kWeightSoFar));
}

/// Held-out errors, by the key of Posterior::residual_sd.
struct Sample {
  std::vector<HeldOut> errors;
  const Measured* measured = nullptr;  ///< Any one of them.

  void add(const HeldOut& error, const Measured& of) {
    errors.push_back(error);
    measured = &of;
  }
};
using Samples = std::map<std::string, Sample>;

Samples leave_out_rows(const Calibration& fitted, std::string_view domain, std::span<const Residual> residuals,
                       std::span<FittedFigure> figures) {
  // A sample of a large table says as much about the spread as all of it.
  constexpr std::size_t kMostHeldOut = 3000;
  std::vector<std::size_t> starts;
  for (std::size_t f = 0; f < figures.size(); ++f) {
    figures[f].error = figures[f].held_out_error = residuals[f].error.value();
    if (f == 0 || figures[f].source != figures[f - 1].source) starts.push_back(f);
  }
  const std::size_t rows = starts.size();
  starts.push_back(figures.size());
  Samples samples;
  for (std::size_t row = 0; row < rows; row += rows / kMostHeldOut + 1) {
    std::size_t f = starts[row];
    for (const HeldOut& held_out : hold_out(residuals.subspan(f, starts[row + 1] - f), fitted, domain)) {
      FittedFigure& figure = figures[f++];
      figure.held_out_error = held_out.error;
      figure.held_out_sd = held_out.sd;
      const Measured& measured = *figure.measured;
      samples[measured.field].add(held_out, measured);
      if (!measured.spread_group.empty())
        samples[residual_key(measured.field, measured.spread_group)].add(held_out, measured);
    }
  }
  return samples;
}

Samples leave_out_machines(const Calibration& fitted, std::string_view domain, std::span<const Residual> residuals,
                           std::span<const FittedFigure> figures) {
  constexpr std::size_t kFewestMachines = 5;
  constexpr std::size_t kMostFigures = 300;  // Of one machine. Leaving them out takes the cube of their number.
  std::map<std::string_view, std::vector<std::size_t>> of_machine;
  for (std::size_t f = 0; f < figures.size(); ++f) {
    const auto& traits = figures[f].source->traits;
    // A figure with a spread of its own group's does not use this one.
    if (const auto machine = traits.find("machine");
        machine != traits.end() && figures[f].measured->spread_group.empty())
      of_machine[machine->second].push_back(f);
  }
  Samples samples;
  if (of_machine.size() < kFewestMachines) return samples;
  for (const auto& [machine, members] : of_machine) {
    if (members.size() > kMostFigures) continue;
    std::vector<Residual> own;
    own.reserve(members.size());
    for (const std::size_t f : members) own.push_back(residuals[f]);
    const std::vector<HeldOut> held_out = hold_out(own, fitted, domain);
    for (std::size_t i = 0; i < members.size(); ++i) {
      const Measured& measured = *figures[members[i]].measured;
      samples[residual_key(measured.field, kNewMachine)].add(held_out[i], measured);
    }
  }
  return samples;
}

}  // namespace

void learn_residual_spreads(const Calibration& start, std::string_view domain, FitResult& fit,
                            std::span<FittedFigure> figures) {
  const Calibration fitted = start.with(domain, fit.posterior);
  auto& spreads = fit.posterior.residual_sd;
  for (const auto& [key, sample] : leave_out_rows(fitted, domain, fit.residuals, figures))
    spreads[key] = unexplained_sd(sample.errors, start.residual_sd(domain, key, sample.measured->sd));
  for (const auto& [key, sample] : leave_out_machines(fitted, domain, fit.residuals, figures))
    spreads[key] = unexplained_sd(sample.errors, start.residual_sd(domain, key, spreads[sample.measured->field]));
}

}  // namespace epochcast::studies
