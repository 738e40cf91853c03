#include "models/jitter/jitter.hpp"

#include <fmt/format.h>

#include <algorithm>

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

}  // namespace epochcast::models
