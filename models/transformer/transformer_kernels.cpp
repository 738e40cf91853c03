#include "models/transformer/transformer_kernels.hpp"

#include <algorithm>
#include <cmath>

#include "models/parameters/transformer_kernels.hpp"

namespace epochcast::models {
namespace {

/// The edge of the tiles of a result, and of queries, that a device's units take one at a time.
constexpr double kTileEdge = 128;

/// Arithmetic and memory traffic overlap, but not perfectly where they are close.
Traced longer_of(const Traced& arithmetic, const Traced& traffic) {
  const double longer = std::cbrt(std::pow(arithmetic.value(), 3) + std::pow(traffic.value(), 3));
  return Traced::chain(longer, std::pow(arithmetic.value() / longer, 2), arithmetic,
                       std::pow(traffic.value() / longer, 2), traffic);
}

}  // namespace

const Traced& TransformerKernels::value(const TermDefinition& term, Precision precision, bool backward) const {
  const Spreads& spreads = term.spreads;
  const bool narrow = is_narrow(precision) && spreads.pairing > 0;
  const auto [entry, fresh] = values_.try_emplace({&term, narrow, backward && spreads.pass > 0});
  if (!fresh) return entry->second;
  EffectSum sum(calibration_, "kernels");
  sum.add(spreads.all, {"all", term.name});
  if (backward) sum.add(spreads.pass, {"backward", term.name});
  if (device_.vendor != "nvidia") sum.add(spreads.vendor, {"vendor", device_.vendor, term.name});
  sum.add(spreads.architecture, {"architecture", device_.architecture, term.name});
  sum.add(spreads.device, {"device", device_.calibrated_as, term.name});
  if (device_.borrowed) sum.add(2 * spreads.device, {"borrower", device_.name, term.name});
  if (!benchmark_.empty()) sum.add(spreads.source, {"source", benchmark_, term.name});
  if (narrow) {
    sum.add(spreads.pairing, {"narrow", term.name});
    sum.add(spreads.pairing, {"narrow_on", device_.architecture, term.name});
    if (!benchmark_.empty()) sum.add(2 * spreads.pairing, {"narrow_in", benchmark_, term.name});
  }
  return entry->second = term.amount(std::move(sum).total());
}

// A device at its power limit lowers its clock. Elements half as wide go with twice the peak, and cost about as much
// power.
Traced TransformerKernels::throttled(Precision precision) const {
  constexpr auto kOfH100 = FlopRate(989e12) / Watts(700);
  if (device_.power.value() == 0 || !device_.matrix_units) return 1;
  const FlopRate in_16_bits = std::max(device_.peak(precision) * (element_size(precision) / Bytes(2)),
                                       device_.peak(working_precision(precision)));
  return pow(Traced(in_16_bits / device_.power / kOfH100), value(kernel_term::kThrottle));
}

double TransformerKernels::units() const {
  constexpr double kUsualUnits = 128;
  return device_.units > 0 ? static_cast<double>(device_.units) : kUsualUnits;
}

Duration TransformerKernels::product(const ProductShape& shape, Precision precision, bool backward,
                                     Bytes result) const {
  using namespace kernel_term;
  const auto [m, n, k, products] = shape;
  const Seconds at_peak = Flops(2 * products * m * n * k) / device_.peak(precision);
  const Seconds traffic =
      products * ((m * k + k * n) * element_size(precision) + m * n * result) / device_.memory_bandwidth;
  if (ideal_ || at_peak.value() == 0) return std::max(at_peak, traffic);
  const Tiling tiling =
      choose_tiling({std::min(m, n), std::max(m, n), k, products}, units(), device_.matrix_units, true);
  const Traced shortfall = max(value(kProducts, precision, backward) * throttled(precision), 1);
  const Traced arithmetic = at_peak.value() * tiling.padding * tiling.reuse * shortfall *
                            pow(Traced(tiling.waves), value(kWaves)) * (1 + value(kEpilogue, precision) / tiling.depth);
  Traced time = value(kLaunch, precision) + longer_of(arithmetic, traffic.value() * value(kMemory));
  if (is_narrow(precision) && !benchmark_.empty())
    time += (products * m * k * Bytes(2) / device_.memory_bandwidth).value() * value(kConversion);
  return Duration(time);
}

Duration TransformerKernels::attention(const AttentionShape& shape, Precision precision, bool backward) const {
  using namespace kernel_term;
  constexpr double kUsualWidth = 128;
  // The softmax takes as long in any precision, so halving the products' time saves less than half.
  constexpr double kShareOfProducts = 0.5;
  const Precision wide = working_precision(precision);
  const double narrowed = std::lerp(1, device_.peak(wide) / device_.peak(precision), ideal_ ? 1 : kShareOfProducts);
  const Seconds at_peak = shape.flops() * (backward ? 2.5 : 1) / device_.peak(wide) * narrowed;
  const double elements =
      shape.batch * shape.queries * (shape.heads + shape.kv_heads) * (shape.key_width + shape.value_width);
  const Seconds traffic = elements * (backward ? 2 : 1) * element_size(wide) / device_.memory_bandwidth;
  if (ideal_) return std::max(at_peak, traffic);
  const double waves = shape.batch * shape.heads * std::ceil(shape.queries / kTileEdge) / units();
  const double narrowness = kUsualWidth / std::min(kUsualWidth, (shape.key_width + shape.value_width) / 2);
  const Traced shortfall = max(value(kAttention, wide, backward) * throttled(wide), 1);
  const Traced arithmetic = at_peak.value() * shortfall * pow(Traced(narrowness), value(kNarrowHeads)) *
                            (1 + value(kAttentionRamp) / shape.keys) *
                            (1 + value(kAttentionTail, wide, backward) / waves);
  return Duration(value(kAttentionLaunch) + longer_of(arithmetic, traffic.value() * value(kMemory)));
}

Duration TransformerKernels::stream(Bytes traffic, double launches) const {
  const Seconds at_full_rate = traffic / device_.memory_bandwidth;
  if (ideal_) return at_full_rate;
  return Duration(launches * value(kernel_term::kLaunch) + at_full_rate.value() * value(kernel_term::kMemory));
}

}  // namespace epochcast::models
