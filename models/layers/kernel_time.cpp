#include "models/layers/kernel_time.hpp"

#include <algorithm>
#include <cmath>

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

/// The logarithm of how much faster the matrix units are, per element that memory can supply, than a V100's.
double imbalance(const Hardware& hardware) {
  constexpr double kVoltaFlopsPerElement = 280;
  return std::log((hardware.product_peak / hardware.bandwidth * hardware.element).value() / kVoltaFlopsPerElement);
}

/// `residual` is a fitted factor on the arithmetic.
template <class Real>
Real tiled_product(const ProductShape& shape, bool split, Bytes bytes, const Real& residual, const Hardware& hardware,
                   const KernelTerms<Real>& terms) {
  const Tiling tiling = choose_tiling(shape, hardware.units, hardware.matrix, split);
  const Seconds at_peak = Flops(2 * shape.products * shape.m * shape.n * shape.k) / hardware.product_peak;
  const Real math = at_peak.value() * tiling.padding * tiling.waves * tiling.reuse * terms.math * residual *
                    exp(terms.balance * imbalance(hardware) + terms.waves * std::log(tiling.waves)) *
                    (1 + kEpilogueDepth / tiling.depth * terms.epilogue) *
                    (1 + kRampWaves / tiling.rounds * terms.ramp);
  const Real memory = (bytes / hardware.bandwidth).value() * terms.memory;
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
  const Real memory = (kernel.bytes / hardware.bandwidth).value() * terms.memory * exp(terms.cached * cached);
  const Real math = (slots / hardware.vector_peak).value() * terms.math;
  return overlapped(math, memory);
}

template <class Real>
Real coarse_time(const Kernel& kernel, const Hardware& hardware, const KernelTerms<Real>& terms) {
  const Seconds at_peak = kernel.flops / hardware.product_peak;
  return at_peak.value() * terms.math * exp(terms.balance * imbalance(hardware));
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

/// The device with its peaks, and its memory bandwidth, so many times its own.
Hardware hardware_of(const Device& device, Precision precision, double arithmetic, double bandwidth) {
  constexpr FlopRate kTypicalUnit{0.2e12};
  const bool matrix = uses_matrix_units(device, precision);
  return {.product_peak = arithmetic * device.peak(precision),
          .vector_peak = arithmetic * device.peak(matrix ? Precision::kFp32 : precision),
          .bandwidth = bandwidth * device.memory_bandwidth,
          .element = PassShare{precision}.element(),
          .units = device.units > 0 ? static_cast<double>(device.units)
                                    : std::ceil(arithmetic * device.peak(Precision::kFp32) / kTypicalUnit),
          .matrix = matrix,
          .gpu = device.kind == "gpu"};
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
                         const Calibration& calibration)
    : hardware_(hardware_of(device, precision, 1, 1)),
      quicker_arithmetic_(hardware_of(device, precision, Savings::kSpeedUp, 1)),
      quicker_memory_(hardware_of(device, precision, 1, Savings::kSpeedUp)),
      terms_(DeviceTerms::find(device, precision, setting, calibration)) {}

Duration KernelTimer::time(const Kernel& kernel) const {
  return Duration(terms_->traced() ? modelled_time(kernel, hardware_, terms_->with_slopes(kernel.kind, kernel.pass))
                                   : modelled_time(kernel, hardware_, terms_->plain(kernel.kind, kernel.pass)));
}

KernelTime KernelTimer::time_and_savings(const Kernel& kernel) const {
  KernelTime result{time(kernel)};
  const KernelTerms<double>& terms = terms_->plain(kernel.kind, kernel.pass);
  const auto saving = [&](const Hardware& quicker) {
    return result.time.plain() - Seconds(modelled_time(kernel, quicker, terms));
  };
  result.savings = {.arithmetic = saving(quicker_arithmetic_), .bandwidth = saving(quicker_memory_)};
  return result;
}

}  // namespace epochcast::models
