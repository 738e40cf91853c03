#include "models/layers/kernel_time.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "models/layers/tiling.hpp"

namespace epochcast::models {
namespace {

using Hardware = KernelTimer::Hardware;
using std::exp;
using std::pow;

// The equations give seconds, as a `Real`: a double, or a number with slopes.

double round_up(double x, double step) { return std::ceil(x / step) * step; }

/// Limits overlap, but not perfectly where they are close.
template <class Real>
Real overlapped(const Real& a, const Real& b, const Real& c = 0) {
  return pow(a * a * a + b * b * b + c * c * c, 1.0 / 3);
}

/// The time of products at the peak rate is multiplied by this.
template <class Real>
Real arithmetic_shortfall(const Hardware& hardware, const KernelTerms<Real>& terms) {
  return terms.math * exp(terms.balance * hardware.products_per_byte + terms.throttle * hardware.products_per_watt +
                          terms.feeding * hardware.products_per_vector);
}

template <class Real>
Real traffic_time(Bytes bytes, const Hardware& hardware, const KernelTerms<Real>& terms) {
  return (bytes / hardware.bandwidth).value() * terms.memory * exp(terms.memory_throttle * hardware.bytes_per_watt);
}

/// `residual` is a fitted factor on the arithmetic.
template <class Real>
Real tiled_product(const ProductShape& shape, bool split, Bytes bytes, const Real& residual, const Hardware& hardware,
                   const KernelTerms<Real>& terms) {
  const Tiling tiling = choose_tiling(shape, hardware.units, hardware.matrix, split);
  const Seconds at_peak = Flops(2 * shape.products * shape.m * shape.n * shape.k) / hardware.product_peak;
  const Real math = at_peak.value() * tiling.padding * tiling.waves * tiling.reuse *
                    arithmetic_shortfall(hardware, terms) * residual * exp(terms.waves * std::log(tiling.waves)) *
                    (1 + kEpilogueDepth / tiling.depth * terms.epilogue) *
                    (1 + kRampWaves / tiling.rounds * terms.ramp);
  const Real memory = traffic_time(bytes, hardware, terms);
  const Real latency = tiling.depth * terms.latency;
  return overlapped(math, memory, latency);
}

template <class Real>
Real gemm_time(const Kernel& kernel, const Hardware& hardware, const KernelTerms<Real>& terms) {
  const ProductShape shape{std::min(kernel.m, kernel.n), std::max(kernel.m, kernel.n), kernel.k, kernel.products};
  return tiled_product<Real>(shape, true, kernel.bytes, exp(terms.narrow * (32 / (32 + shape.m))), hardware, terms);
}

/// F(4x4, 3x3): 36 products for each 4 x 4 tile of the output in place of 144 (Lavin and Gray 2015, arXiv:1509.09308).
/// The transforms are kernels of their own, which write and read every operand once more.
template <class Real>
Real winograd_time(const Kernel& kernel, const Hardware& hardware, const KernelTerms<Real>& terms) {
  constexpr double kProducts = 36;
  constexpr Seconds kTransformLaunches{10e-6};
  const ConvGeometry& conv = kernel.conv;
  const double tiles = conv.batch * std::ceil(conv.out_width / 4) * std::ceil(conv.out_pixels / conv.out_width / 4);
  const bool data = kernel.pass == KernelPass::kBackwardData;
  const double written = round_up(data ? conv.in_channels : conv.out_channels, 64);
  const double summed = data ? conv.out_channels : conv.in_channels;
  const double multiplies = kernel.pass == KernelPass::kBackwardFilter
                                ? round_up(tiles, 8) * written * round_up(summed, 64)
                                : round_up(tiles, 128) * written * (summed + kEpilogueDepth);
  const double transformed = tiles * (conv.in_channels + conv.out_channels) + conv.in_channels * conv.out_channels;
  const Seconds math = Flops(2 * kProducts * kernel.products * multiplies) / hardware.product_peak;
  const Seconds memory =
      (2 * kProducts * kernel.products * transformed * hardware.element + kernel.bytes) / hardware.bandwidth;
  return math.value() * terms.winograd_math + memory.value() * terms.winograd_memory + kTransformLaunches.value();
}

template <class Real>
Real conv_time(const Kernel& kernel, const Hardware& hardware, const KernelTerms<Real>& terms) {
  const ConvGeometry& conv = kernel.conv;
  // Narrow groups are packed side by side into one tile, with zeros between them.
  const double packed =
      std::clamp(std::floor(32 / std::max(conv.in_channels, conv.out_channels)), 1.0, kernel.products);
  const double in = conv.in_channels * packed;
  const double out = conv.out_channels * packed;
  // Matrix units take channels eight at a time.
  const double filter = (hardware.matrix ? round_up(in, 8) : in) * conv.taps;
  const double positions = conv.batch * conv.out_pixels;
  ProductShape shape{out, positions, filter, std::ceil(kernel.products / packed)};
  if (kernel.pass == KernelPass::kBackwardFilter) std::swap(shape.n, shape.k);
  if (kernel.pass == KernelPass::kBackwardData) {
    // With a stride, each input pixel meets only some of the taps.
    const double phases = std::min(conv.stride, conv.taps);
    shape = {in, positions * phases, out * conv.taps / phases, shape.products};
  }
  const bool transforms = hardware.gpu && !hardware.matrix;
  Real residual = exp(terms.narrow * (64 / (64 + out)));
  if (conv.taps == 1) residual *= terms.pointwise;
  if (conv.stride > 1) residual *= conv.taps == 1 ? terms.strided_pointwise : terms.strided;
  if (in < 8) residual *= exp(terms.thin * (std::log(8 / in) / 2));
  if (transforms && conv.transformable >= 5) residual *= terms.fourier;
  Real time = tiled_product(shape, kernel.pass == KernelPass::kBackwardFilter, kernel.bytes, residual, hardware, terms);
  // Filters are put into the kernel's layout, or their gradient summed, before or after the product.
  const Bytes filters = kernel.products * conv.in_channels * conv.out_channels * conv.taps * hardware.element;
  time += (filters / hardware.bandwidth).value() * terms.filter;
  if (conv.stride > 1) {
    // A strided input is gathered, or its gradient cleared and scattered, in a sweep of its own.
    const Bytes input = kernel.products * conv.in_channels * positions * conv.stride * hardware.element;
    time += (input / hardware.bandwidth).value() * terms.gather;
  }
  if (transforms && conv.transformable == 3) {
    // The library takes the quicker algorithm. The minimum is softened, so that a fit can move from one to the other.
    time = pow(pow(time, -6.0) + pow(winograd_time(kernel, hardware, terms), -6.0), -1.0 / 6);
  }
  if (packed > 1) time *= terms.grouped;
  return time;
}

template <class Real>
Real streaming_time(const Kernel& kernel, const Hardware& hardware, const KernelTerms<Real>& terms) {
  constexpr Bytes kCache{20e6};
  // Addressing, loading and converting take issue slots, counted here as operations at the vector peak. So 16 bits are
  // not twice as quick as 32, and more bandwidth alone gains little.
  constexpr double kOperandsPerMultiply = 4;
  const double per_element = kernel.kind == KernelKind::kPointwise ? 15 : 35;
  const Flops slots = kernel.flops * kOperandsPerMultiply + Flops(per_element * (kernel.bytes / hardware.element));
  const double cached = kCache / (kCache + kernel.bytes / std::max(kernel.launches, 1.0));
  const Real memory = traffic_time(kernel.bytes, hardware, terms) * exp(terms.cached * cached);
  const Real math =
      (slots / hardware.vector_peak).value() * terms.math * exp(terms.balance * hardware.vectors_per_byte);
  return overlapped(math, memory);
}

template <class Real>
Real coarse_time(const Kernel& kernel, const Hardware& hardware, const KernelTerms<Real>& terms) {
  const Seconds at_peak = kernel.flops / hardware.product_peak;
  return at_peak.value() * arithmetic_shortfall(hardware, terms);
}

template <class Real>
Real modelled_time(const Kernel& kernel, const Hardware& hardware, const KernelTerms<Real>& terms) {
  const Real work = [&] {
    if (kernel.kind == KernelKind::kConv) return conv_time(kernel, hardware, terms);
    if (kernel.kind == KernelKind::kGemm) return gemm_time(kernel, hardware, terms);
    return kernel.kind == KernelKind::kCoarse ? coarse_time(kernel, hardware, terms)
                                              : streaming_time(kernel, hardware, terms);
  }();
  const Real launches = kernel.launches * terms.launch;
  return (launches + work) * terms.scale;
}

/// Adds a stack's tuning. The powers are kept where more of any one resource never makes a kernel slower.
template <class Real, class Convert>
KernelTerms<Real> with_tuning(KernelTerms<Real> terms, KernelKind kind, const KernelTuning& tuning, Convert as_real) {
  constexpr double kMostPower = 0.9;
  const auto within = [](const Real& power, const Real& most) {
    return value_of(power) < 0 ? Real(0) : value_of(power) > value_of(most) ? most : power;
  };
  for (Real* fixed : {&terms.launch, &terms.latency, &terms.ramp}) *fixed *= as_real(tuning.floor);
  terms.memory_throttle = within(terms.memory_throttle + as_real(tuning.memory_throttle), kMostPower);
  if (!is_product(kind)) {
    terms.balance = within(terms.balance + as_real(tuning.stream_balance), 1);
    return terms;
  }
  terms.throttle = within(terms.throttle + as_real(tuning.throttle), kMostPower);
  terms.feeding = within(terms.feeding + as_real(tuning.feeding), kMostPower - terms.throttle);
  terms.balance = within(terms.balance + as_real(tuning.product_balance), kMostPower - terms.throttle - terms.feeding);
  return terms;
}

/// A GPU's ratios of arithmetic, memory bandwidth and power, against those of a V100 SXM2.
void set_ratios(Hardware& hardware, const Device& device, double arithmetic) {
  constexpr FlopRate kVoltaProducts{125e12};
  constexpr FlopRate kVoltaVectors{15.7e12};
  constexpr Bandwidth kVoltaBandwidth{900e9};
  constexpr Watts kVoltaPower{300};
  // From the V100 to the B200, the power limit grew as about this power of the memory bandwidth.
  constexpr double kUsualPowerGrowth = 0.55;
  const double bytes = std::log(hardware.bandwidth / kVoltaBandwidth);
  const double watts = device.power.value() > 0
                           ? std::log(device.power / kVoltaPower)
                           : kUsualPowerGrowth * std::log(device.memory_bandwidth / kVoltaBandwidth);
  hardware.vectors_per_byte = std::log(arithmetic * device.peak(Precision::kFp32) / kVoltaVectors) - bytes;
  hardware.bytes_per_watt = bytes - watts;
  if (!hardware.matrix) return;
  // Elements twice as wide go with half the peak, and cost about as much power.
  const double products = std::log(hardware.product_peak / kVoltaProducts * (hardware.element / Bytes(2)));
  hardware.products_per_byte = products - bytes;
  hardware.products_per_watt = products - watts;
  hardware.products_per_vector = hardware.products_per_byte - hardware.vectors_per_byte;
}

/// A narrow element is as much smaller than 16 bits as the device is quicker with it, which may be not at all.
Bytes element_at_peak(const Device& device, Precision precision) {
  if (!is_narrow(precision)) return element_size(precision);
  return Bytes(2) *
         (std::max(device.peak(Precision::kBf16), device.peak(Precision::kMixedFp16)) / device.peak(precision));
}

/// The device with its peaks, and its memory bandwidth, so many times its own.
Hardware hardware_of(const Device& device, Precision precision, double arithmetic, double bandwidth) {
  constexpr FlopRate kTypicalUnit{0.2e12};
  const bool matrix = uses_matrix_units(device, precision);
  Hardware hardware{.product_peak = arithmetic * device.peak(precision),
                    .vector_peak = arithmetic * device.peak(matrix ? Precision::kFp32 : precision),
                    .bandwidth = bandwidth * device.memory_bandwidth,
                    .element = element_at_peak(device, precision),
                    .units = device.units > 0 ? static_cast<double>(device.units)
                                              : std::ceil(arithmetic * device.peak(Precision::kFp32) / kTypicalUnit),
                    .matrix = matrix,
                    .gpu = device.kind == "gpu"};
  if (hardware.gpu) set_ratios(hardware, device, arithmetic);
  return hardware;
}

}  // namespace

KernelTime roofline_time(const Kernel& kernel, const Device& device, Precision precision) {
  const Seconds arithmetic = kernel.flops / device.peak(precision);
  const Seconds traffic = kernel.bytes / device.memory_bandwidth;
  const Seconds time = std::max(arithmetic, traffic);
  return {time,
          {.arithmetic = time - std::max(arithmetic / Savings::kSpeedUp, traffic),
           .bandwidth = time - std::max(arithmetic, traffic / Savings::kSpeedUp)}};
}

KernelTimer::KernelTimer(const Device& device, Precision precision, KernelSetting setting,
                         const Calibration& calibration, KernelTuning tuning)
    : hardware_(hardware_of(device, precision, 1, 1)),
      quicker_arithmetic_(hardware_of(device, precision, Savings::kSpeedUp, 1)),
      quicker_memory_(hardware_of(device, precision, 1, Savings::kSpeedUp)),
      terms_(DeviceTerms::find(device, precision, setting, calibration)),
      tuning_(std::move(tuning)) {}

const KernelTimer::TunedTerms& KernelTimer::terms_of(const Kernel& kernel) const {
  const auto [found, fresh] = tuned_.try_emplace({kernel.kind, kernel.pass});
  if (!fresh) return found->second;
  TunedTerms& terms = found->second;
  terms.plain = with_tuning(terms_->plain(kernel.kind, kernel.pass), kernel.kind, tuning_,
                            [](const Traced& x) { return x.value(); });
  if (tuning_.has_slopes() || terms_->traced(kernel.kind, kernel.pass))
    terms.traced = with_tuning(terms_->with_slopes(kernel.kind, kernel.pass), kernel.kind, tuning_, std::identity());
  return terms;
}

Duration KernelTimer::time(const Kernel& kernel) const {
  const TunedTerms& terms = terms_of(kernel);
  return Duration(terms.traced ? modelled_time(kernel, hardware_, *terms.traced)
                               : modelled_time(kernel, hardware_, terms.plain));
}

KernelTime KernelTimer::time_and_savings(const Kernel& kernel) const {
  KernelTime result{time(kernel)};
  const KernelTerms<double>& terms = terms_of(kernel).plain;
  const auto saving = [&](const Hardware& quicker) {
    return result.time.plain() - Seconds(modelled_time(kernel, quicker, terms));
  };
  result.savings = {.arithmetic = saving(quicker_arithmetic_), .bandwidth = saving(quicker_memory_)};
  return result;
}

}  // namespace epochcast::models
