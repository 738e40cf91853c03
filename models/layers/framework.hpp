#pragma once

#include <cstdint>
#include <optional>

#include "models/layers/step_work.hpp"

namespace epochcast::models {

/// What software makes of kernel times. The defaults leave them as they are.
struct Framework {
  /// Its kernel times over the layer model's, for each class on which frameworks differ alike: by their convolution
  /// library, or by what they fuse. A class goes by the kind of kernel, and not by what limits it, since a step would
  /// otherwise jump where a faster device changed that.
  struct Slowdowns {
    Traced products = 1;            ///< Matrix products, and convolutions with one or two groups.
    Traced grouped = 1;             ///< Convolutions with more.
    std::optional<Traced> volumes;  ///< Convolutions in three dimensions, where they differ from `products`.
    Traced depthwise = 1;
    Traced norms = 1;
    /// The streams within a layer of products, such as its bias, which a library may or may not fuse with them.
    Traced attached = 1;
    Traced streams = 1;  ///< The other kernels with no matrix product, and the optimiser.
  } slowdown;
  Duration launch;  ///< The host's time to issue one kernel.
  /// How far the host runs ahead of the device. At 1 they take turns; as it grows, the slower alone sets the pace.
  double overlap = 1;
  Duration host;    ///< The host's time in a pass besides launches, which no kernel hides.
  Duration update;  ///< The host's time in an update, for each layer with weights.
};

enum class ComputeLimit : std::uint8_t { kArithmetic, kMemoryBandwidth, kStatedTimes };

/// One device's pass as a framework runs it.
struct DeviceWork {
  StepWork work;               ///< Each layer's times include its share of `launches`.
  Duration forward, backward;  ///< Sums over the layers.
  Duration host;               ///< The framework's own time in a pass, besides launches.
  Duration update;             ///< Its own time in a synchronous update, besides the optimiser's kernels.
  Seconds launches;            ///< The part of forward + backward in which the device waits for the host.
  bool launch_bound = false;   ///< The host takes longer to issue the kernels than the device to run them.
  /// Which of the device's rates, if it were raised, would shorten `pass() - launches` most.
  ComputeLimit limit = ComputeLimit::kArithmetic;

  [[nodiscard]] Duration pass() const { return forward + backward; }
  /// Of all layers, in fp32 or as stated.
  [[nodiscard]] Bytes gradient() const {
    Bytes sum;
    for (const LayerWork& layer : work.layers) sum += layer.gradient;
    return sum;
  }
};

/// The time for which the device waits for the host, where it runs for so long and the host issues for so long. See
/// run_in_framework().
Duration waiting_time(const Duration& running, const Duration& issuing, double overlap);

/// Giving each layer its times, with their slopes, costs more than all the rest.
enum class LayerDetail : std::uint8_t { kEachLayer, kSumsOnly };

/// With p the framework's overlap:
///
///     running          = the sum over classes of slowdown x kernel time, the optimiser's included
///     issuing          = launch x kernels
///     pass + optimiser = stated + (running^p + issuing^p)^(1/p)
///
/// Times that the user stated are left alone. Where they are most of the pass they hold the host's time too, and `host`
/// is zero. `work` must be that of `listed`. With kSumsOnly, the result has no layers.
DeviceWork run_in_framework(const Network& listed, StepWork work, const Framework& framework,
                            LayerDetail detail = LayerDetail::kEachLayer);

}  // namespace epochcast::models
