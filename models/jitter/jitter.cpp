#include "models/jitter/jitter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/random/uniform_01.hpp>
#include <cmath>
#include <numeric>

namespace epochcast::models {
namespace {

/// The share of the pass that a stated `shift` is.
double fixed_share(Seconds shift, Seconds pass, const Source& jitter) {
  if (shift > pass * (1 + 1e-9)) {
    jitter.fail("shift",
                fmt::format("{} is more than the whole forward and backward pass, {}", to_text(shift), to_text(pass)));
  }
  return pass.value() > 0 ? std::min(1.0, shift / pass) : 0;
}

}  // namespace

std::vector<ScaledDraws> Jitter::draws() const {
  std::vector<ScaledDraws> plain;
  plain.reserve(groups.size());
  for (const Group& group : groups) plain.push_back({group.ranks, group.factor.value()});
  return plain;
}

Jitter job_jitter(const JitterSpec& spec, const JitterContext& context) {
  Jitter jitter;
  if (spec.distribution) {
    jitter.law = *spec.distribution;
    if (spec.shift) jitter.law.fixed = fixed_share(*spec.shift, context.pass.plain(), spec.source);
    jitter.cv = jitter.law.cv;
  } else {
    jitter.cv = min(context.fitted_cv, kWidestJitterCv);
    jitter.law = {.kind = Distribution::Kind::kLognormal, .cv = jitter.cv.value()};
  }
  Count rest = context.ranks;
  for (const SlowRanks& slow : spec.slow_ranks) {
    Jitter::Group group{slow.ranks, slow.factor};
    if (slow.device && context.pass.value() > 0) group.factor *= context.pass_on(*slow.device) / context.pass;
    rest -= group.ranks;
    if (group.ranks > 0) jitter.groups.push_back(group);
  }
  if (rest > 0) jitter.groups.push_back({rest, 1});
  return jitter;
}

Traced slowest_factor(const Jitter& jitter) {
  Distribution law = jitter.law;
  std::vector<ScaledDraws> draws = jitter.draws();
  const double value = expected_maximum(law, draws);
  Traced slowest = value;
  // By a forward difference, for each input that a fitted parameter has entered.
  const auto add_slopes = [&](double& input, const Traced& source) {
    if (source.slopes().empty() || input == 0) return;
    const double step = 1e-4 * input;
    input += step;
    slowest += Traced::chain(0, (expected_maximum(law, draws) - value) / step, source);
    input = source.value();
  };
  add_slopes(law.cv, jitter.cv);
  for (std::size_t g = 0; g < draws.size(); ++g) add_slopes(draws[g].scale, jitter.groups[g].factor);
  return slowest;
}

std::vector<std::vector<double>> draw_factors(const Jitter& jitter, Count steps, std::uint64_t seed, bool by_rank) {
  Generator generator(seed, 0);
  const auto uniform = [&] { return boost::random::uniform_01<>()(generator); };
  const auto exceeded_with = [&](double chance) {
    return jitter.law.exceeded_with(std::clamp(chance, 1e-15, 1 - 1e-15));
  };
  std::vector<std::vector<double>> factors(steps);
  std::vector<Count> strata(steps);
  std::iota(strata.begin(), strata.end(), 0);
  for (const ScaledDraws& group : jitter.draws()) {
    for (Count step = 0; step < steps; ++step) {
      std::swap(strata[step], strata[step + generator() % (steps - step)]);
      // The longest of n draws is below x with the chance F(x)^n, and the others are anywhere below it.
      const double quantile = (static_cast<double>(strata[step]) + uniform()) / static_cast<double>(steps);
      const double beyond_longest = -std::expm1(std::log(quantile) / static_cast<double>(group.count));
      const Count drawn = by_rank ? group.count : 1, longest = static_cast<Count>(generator() % drawn);
      for (Count rank = 0; rank < drawn; ++rank) {
        factors[step].push_back(group.scale *
                                exceeded_with(std::lerp(beyond_longest, 1.0, rank == longest ? 0 : uniform())));
      }
    }
  }
  for (std::vector<double>& step : factors) {
    if (!by_rank) step = {std::ranges::max(step)};
  }
  return factors;
}

}  // namespace epochcast::models
