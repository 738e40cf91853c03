#include "studies/formats/jitter_format.hpp"

#include <fmt/format.h>

#include <optional>

#include "core/input/text.hpp"

namespace epochcast::studies {
namespace {

constexpr double kLargestSlowdown = 1e6;
constexpr std::size_t kMostJitterSamples = 100'000;
constexpr std::size_t kMostSlowGroups = 64;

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

Distribution parse_distribution(const Input& jitter) {
  using Kind = Distribution::Kind;
  jitter.allow({"distribution", "cv", "shift", "samples"});
  Distribution distribution;
  if (const std::optional<Input> name = jitter.find("distribution")) {
    distribution.kind = static_cast<Kind>(name->choice(kDistributionNames));
  } else {
    distribution.kind = jitter.has("samples") ? Kind::kEmpirical : Kind::kLognormal;
  }
  if (distribution.kind == Kind::kEmpirical) {
    distribution = parse_samples(jitter.at("samples"));
  } else if (jitter.has("samples")) {
    jitter.fail("samples", "applies only to the empirical distribution");
  }
  if (distribution.kind == Kind::kLognormal || distribution.kind == Kind::kGamma) {
    distribution.cv = jitter.at("cv").number(Sign::kNotNegative);
    if (distribution.cv > kWidestJitterCv)
      jitter.fail("cv", fmt::format("must be at most {}; 0.05 is a spread of 5%", kWidestJitterCv));
  } else if (jitter.has("cv")) {
    jitter.fail("cv", "applies only to the lognormal and gamma distributions");
  }
  return distribution;
}

/// `shift` is a time, or without a unit a share of the pass.
void parse_shift(const Input& shift, Distribution& distribution, std::optional<Seconds>& time) {
  if (shift.is_text() && !parse_number(shift.text())) {
    time = shift.quantity<Seconds>(Sign::kNotNegative);
    return;
  }
  distribution.fixed = shift.number(Sign::kNotNegative);
  if (distribution.fixed > 1)
    shift.fail(R"(needs a unit, such as "90 ms", unless it is a share of the pass from 0 to 1)");
}

SlowRanks parse_slow_ranks(const Input& entry, Count ranks, Count ranks_per_node) {
  entry.allow({"count", "nodes", "factor", "device"});
  if (entry.has("count") == entry.has("nodes")) entry.fail(R"(needs either "count", in ranks, or "nodes")");
  if (!entry.has("factor") && !entry.has("device")) entry.fail(R"(needs a "factor" or a "device")");
  SlowRanks slow{.ranks = entry.has("count") ? entry.at("count").count(0, ranks)
                                             : entry.at("nodes").count(0, ranks) * ranks_per_node,
                 .factor = entry.number_or("factor", 1)};
  if (slow.factor > kLargestSlowdown || slow.factor < 1 / kLargestSlowdown) {
    entry.fail("factor", fmt::format("must be from {} to {}", 1 / kLargestSlowdown, kLargestSlowdown));
  }
  if (const std::optional<Input> device = entry.find("device")) slow.device = load_device(*device);
  return slow;
}

}  // namespace

JitterSpec parse_jitter(const Input& scenario, Count ranks, Count ranks_per_node) {
  JitterSpec spec;
  if (const std::optional<Input> jitter = scenario.find("jitter")) {
    spec.source = Source(*jitter);
    Distribution& distribution = spec.distribution.emplace(parse_distribution(*jitter));
    if (const std::optional<Input> shift = jitter->find("shift")) parse_shift(*shift, distribution, spec.shift);
  }
  if (const std::optional<Input> slow = scenario.find("slow_ranks")) {
    const std::vector<Input> entries = slow->items();
    if (entries.size() > kMostSlowGroups) slow->fail(fmt::format("may have at most {} entries", kMostSlowGroups));
    Count listed = 0;
    for (const Input& entry : entries) {
      listed += spec.slow_ranks.emplace_back(parse_slow_ranks(entry, ranks, ranks_per_node)).ranks;
      if (listed > ranks) slow->fail(fmt::format("lists more than the job's {} ranks", ranks));
    }
  }
  return spec;
}

}  // namespace epochcast::studies
