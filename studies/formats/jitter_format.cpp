#include "studies/formats/jitter_format.hpp"

#include <fmt/format.h>

#include <optional>

#include "core/input/text.hpp"

namespace epochcast::studies {
namespace {

constexpr double kLargestSlowdown = 1e6;
constexpr std::size_t kMostJitterSamples = 100'000;
constexpr NumberType::Ceiling kWidestCv{.value = kWidestJitterCv,
                                        .refusal = "must be at most 10; 0.05 is a spread of 5%"};
constexpr NumberType::Ceiling kWholePass{
    .value = 1, .refusal = R"(needs a unit, such as "90 ms", unless it is a share of the pass from 0 to 1)"};

/// A scenario's `jitter`.
struct StatedJitter {
  std::optional<Distribution::Kind> kind;
  std::optional<double> cv;
  std::vector<double> samples;  ///< Seconds.
  std::optional<Seconds> shift;
  double fixed_share = 0;
};

void read_samples(const Input& samples, StatedJitter& jitter) {
  const std::vector<Input> items = samples.items();
  if (items.empty() || items.size() > kMostJitterSamples) {
    samples.fail(fmt::format("needs from 1 to {} measured times", kMostJitterSamples));
  }
  jitter.samples.reserve(items.size());
  for (const Input& item : items) jitter.samples.push_back(item.quantity<Seconds>().value());
}

void read_shift(const Input& shift, StatedJitter& jitter) {
  if (shift.is_text() && !parse_number(shift.text())) {
    jitter.shift = shift.quantity<Seconds>(Sign::kNotNegative);
  } else {
    jitter.fixed_share = NumberType(Sign::kNotNegative, kWholePass).read(shift);
  }
}

const Section<StatedJitter>& jitter_fields() {
  using F = Field<StatedJitter>;
  static const Section<StatedJitter> fields(
      "jitter",
      {
          F::stored<&StatedJitter::kind>("distribution", ChoiceType(kDistributionNames), "Of the time of a pass."),
          F::stored<&StatedJitter::cv>("cv", NumberType(Sign::kNotNegative, kWidestCv),
                                       "Of a lognormal or gamma distribution."),
          F::parsed("shift", text_or_type(QuantityType<Seconds>(), NumberType(Sign::kNotNegative, kWholePass)),
                    "The fixed part of a pass, as a time or a share.", read_shift),
          F::parsed("samples", list_type(QuantityType<Seconds>(), 1, kMostJitterSamples),
                    "Measured times of a pass, for the empirical distribution.", read_samples),
      });
  return fields;
}

const Section<SlowRanks>& slow_ranks_fields() {
  using F = Field<SlowRanks>;
  static const Section<SlowRanks> fields(
      "slow_ranks",
      {
          F::declared("count", CountType(0), "The slow ranks."),
          F::declared("nodes", CountType(0), "In place of `count`: the nodes whose ranks are all slow."),
          F::stored<&SlowRanks::factor>("factor", NumberType(), "On the time of their pass."),
          F::parsed("device", reference_type("device"), "The device that they have, in place of the job's.",
                    [](const Input& value, SlowRanks& slow) { slow.device = load_device(value); }),
      });
  return fields;
}

Distribution distribution_of(const StatedJitter& stated, const Input& jitter) {
  using Kind = Distribution::Kind;
  const Kind kind = stated.kind.value_or(stated.samples.empty() ? Kind::kLognormal : Kind::kEmpirical);
  const bool empirical = kind == Kind::kEmpirical;
  if (empirical == stated.samples.empty())
    jitter.fail("samples", empirical ? "is missing" : "applies only to the empirical distribution");
  const bool takes_cv = kind == Kind::kLognormal || kind == Kind::kGamma;
  if (takes_cv != stated.cv.has_value())
    jitter.fail("cv", takes_cv ? "is missing" : "applies only to the lognormal and gamma distributions");
  Distribution distribution =
      empirical ? Distribution::empirical(stated.samples) : Distribution{.kind = kind, .cv = stated.cv.value_or(0)};
  distribution.fixed = stated.fixed_share;
  return distribution;
}

SlowRanks parse_slow_ranks(const Input& entry, Count ranks, Count ranks_per_node) {
  SlowRanks slow = slow_ranks_fields().parse(entry);
  if (entry.has("count") == entry.has("nodes")) entry.fail(R"(needs either "count", in ranks, or "nodes")");
  if (!entry.has("factor") && !entry.has("device")) entry.fail(R"(needs a "factor" or a "device")");
  slow.ranks =
      entry.has("count") ? entry.at("count").count(0, ranks) : entry.at("nodes").count(0, ranks) * ranks_per_node;
  if (slow.factor > kLargestSlowdown || slow.factor < 1 / kLargestSlowdown) {
    entry.fail("factor", fmt::format("must be from {} to {}", 1 / kLargestSlowdown, kLargestSlowdown));
  }
  return slow;
}

}  // namespace

std::vector<SectionInfo> jitter_sections() { return {jitter_fields(), slow_ranks_fields()}; }

JitterSpec parse_jitter(const Input& scenario, Count ranks, Count ranks_per_node) {
  JitterSpec spec;
  if (const std::optional<Input> jitter = scenario.find("jitter")) {
    const StatedJitter stated = jitter_fields().parse(*jitter);
    spec = {.source = Source(*jitter), .distribution = distribution_of(stated, *jitter), .shift = stated.shift};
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
