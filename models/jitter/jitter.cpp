#include "models/jitter/jitter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "core/input/text.hpp"

namespace epochcast::models {
namespace {

constexpr double kWidestCv = 10;
constexpr double kLargestSlowdown = 1e6;
constexpr std::size_t kMostJitterSamples = 100'000;
constexpr std::size_t kMostSlowGroups = 64;

/// `shift` is a time, or without a unit a share of the pass.
double fixed_share(const Input& shift, Seconds pass) {
  if (!shift.is_text() || parse_number(shift.text())) {
    const double share = shift.number(Sign::kNotNegative);
    if (share > 1) shift.fail(R"(needs a unit, such as "90 ms", unless it is a share of the pass from 0 to 1)");
    return share;
  }
  const auto time = shift.quantity<Seconds>(Sign::kNotNegative);
  if (time > pass * (1 + 1e-9)) {
    shift.fail(fmt::format("{} is more than the whole forward and backward pass, {}", to_text(time), to_text(pass)));
  }
  return pass.value() > 0 ? std::min(1.0, time / pass) : 0;
}

Distribution parse_samples(const Input& samples) {
  const std::vector<Input> items = samples.items();
  if (items.empty() || items.size() > kMostJitterSamples) {
    samples.fail(fmt::format("needs from 1 to {} measured times", kMostJitterSamples));
  }
  std::vector<double> times;
  times.reserve(items.size());
  for (const Input& item : items) times.push_back(item.quantity<Seconds>().value());
  return Distribution::empirical(std::move(times));
}

Distribution parse_law(const Input& jitter, Seconds pass) {
  using Kind = Distribution::Kind;
  jitter.allow({"distribution", "cv", "shift", "samples"});
  Distribution law;
  if (const std::optional<Input> name = jitter.find("distribution")) {
    law.kind = static_cast<Kind>(name->choice(kDistributionNames));
  } else {
    law.kind = jitter.has("samples") ? Kind::kEmpirical : Kind::kLognormal;
  }
  if (law.kind == Kind::kEmpirical) {
    law = parse_samples(jitter.at("samples"));
  } else if (jitter.has("samples")) {
    jitter.fail("samples", "applies only to the empirical distribution");
  }
  if (law.kind == Kind::kLognormal || law.kind == Kind::kGamma) {
    law.cv = jitter.at("cv").number(Sign::kNotNegative);
    if (law.cv > kWidestCv) jitter.fail("cv", fmt::format("must be at most {}; 0.05 is a spread of 5%", kWidestCv));
  } else if (jitter.has("cv")) {
    jitter.fail("cv", "applies only to the lognormal and gamma distributions");
  }
  if (const std::optional<Input> shift = jitter.find("shift")) law.fixed = fixed_share(*shift, pass);
  return law;
}

Jitter::Group parse_slow_group(const Input& entry, const JitterContext& context) {
  entry.allow({"count", "nodes", "factor", "device"});
  if (entry.has("count") == entry.has("nodes")) entry.fail(R"(needs either "count", in ranks, or "nodes")");
  if (!entry.has("factor") && !entry.has("device")) entry.fail(R"(needs a "factor" or a "device")");
  Jitter::Group group{entry.has("count") ? entry.at("count").count(0, context.ranks)
                                         : entry.at("nodes").count(0, context.ranks) * context.ranks_per_node,
                      entry.number_or("factor", 1)};
  if (group.factor.value() > kLargestSlowdown || group.factor.value() < 1 / kLargestSlowdown) {
    entry.fail("factor", fmt::format("must be from {} to {}", 1 / kLargestSlowdown, kLargestSlowdown));
  }
  if (const std::optional<Input> device = entry.find("device"); device && context.pass.value() > 0) {
    group.factor *= context.pass_on(load_device(*device)) / context.pass;
  }
  return group;
}

}  // namespace

std::vector<ScaledDraws> Jitter::draws() const {
  std::vector<ScaledDraws> plain;
  plain.reserve(groups.size());
  for (const Group& group : groups) plain.push_back({group.ranks, group.factor.value()});
  return plain;
}

Jitter parse_jitter(const Input& scenario, const JitterContext& context) {
  Jitter jitter;
  if (const std::optional<Input> stated = scenario.find("jitter")) {
    jitter.law = parse_law(*stated, context.pass.plain());
    jitter.cv = jitter.law.cv;
  } else {
    jitter.cv = min(context.fitted_cv, kWidestCv);
    jitter.law = {.kind = Distribution::Kind::kLognormal, .cv = jitter.cv.value()};
  }
  Count rest = context.ranks;
  if (const std::optional<Input> slow = scenario.find("slow_ranks")) {
    const std::vector<Input> entries = slow->items();
    if (entries.size() > kMostSlowGroups) slow->fail(fmt::format("may have at most {} entries", kMostSlowGroups));
    for (const Input& entry : entries) {
      const Jitter::Group group = parse_slow_group(entry, context);
      rest -= group.ranks;
      if (rest < 0) slow->fail(fmt::format("lists more than the job's {} ranks", context.ranks));
      if (group.ranks > 0) jitter.groups.push_back(group);
    }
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
