#pragma once

#include <array>

#include "models/parameters/term.hpp"

/// The terms of convolutions. An effect is named `layers.KIND.GROUP.TERM`, and DeviceTerms adds them up.
namespace epochcast::models::conv_term {

inline constexpr Term<> kScale{{
    .name = "scale",
    .meaning = "The whole time of a convolution on one device",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the physical model",
    .bounds = {1e-3, 1e3},
    .spreads = {.device = 0.1, .untuned = 0.3},
}};
inline constexpr Term<Seconds> kLaunch{{
    .name = "launch",
    .meaning = "The device's fixed time for a convolution",
    .unit = unit::kMicroseconds,
    .median = 8,
    .source = "estimate",
    .bounds = {1e-3, 1e6},
    .spreads = {.all = 0.7, .units = 0.5, .pass = 0.3, .architecture = 0.4, .device = 0.25, .untuned = 2},
}};
inline constexpr Term<> kMath{{
    .name = "math",
    .meaning = "The time of its arithmetic over that at the peak rate",
    .unit = unit::kFactor,
    .median = 1.2,
    .source = "estimate",
    .bounds = {1e-2, 1e4},
    .spreads = {.all = 0.3,
                .units = 0.15,
                .pass = 0.15,
                .architecture = 0.15,
                .architecture_pass = 0.15,
                .device = 0.08,
                .untuned = 0.2},
}};
inline constexpr Term<> kMemory{{
    .name = "memory",
    .meaning = "The time of its memory traffic over that at the full bandwidth",
    .unit = unit::kFactor,
    .median = 1.3,
    .source = "estimate",
    .bounds = {1e-2, 1e4},
    .spreads = {.all = 0.3, .units = 0.3, .pass = 0.3, .architecture_pass = 0.3, .untuned = 0.3},
}};
inline constexpr Term<> kWaves{{
    .name = "waves",
    .meaning = "What is added to the power of 1 by which a last wave of tiles that is not full slows it",
    .unit = unit::kSlope,
    .median = 0,
    .source = "the physical model",
    .bounds = {-10, 10},
    .spreads = {.all = 0.3, .units = 0.2, .pass = 0.2, .architecture = 0.2},
}};
inline constexpr Term<> kRamp{{
    .name = "ramp",
    .meaning = "The time to fill and drain the device, over what the choice of tiles assumes",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the physical model",
    .bounds = {0, 1e4},
    .spreads = {.all = 1, .units = 0.5, .architecture = 0.5},
}};
inline constexpr Term<> kEpilogue{{
    .name = "epilogue",
    .meaning = "The time to write a tile out, over what the choice of tiles assumes",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the physical model",
    .bounds = {0, 1e4},
    .spreads = {.all = 1, .units = 0.5, .architecture = 0.5, .untuned = 0.5},
}};
inline constexpr Term<Seconds> kLatency{{
    .name = "latency",
    .meaning = "One term of a tile's sums, on a unit with nothing else to do",
    .unit = unit::kMicroseconds,
    .median = 0.02,
    .source = "estimate",
    .bounds = {0, 1e3},
    .spreads = {.all = 1, .units = 0.7, .pass = 0.7, .architecture = 0.7},
}};
inline constexpr Term<> kNarrow{{
    .name = "narrow",
    .meaning = "The logarithm of its arithmetic's time, as the result narrows to nothing",
    .unit = unit::kSlope,
    .median = 0,
    .source = "the physical model",
    .bounds = {-10, 10},
    .spreads = {.all = 0.3, .units = 0.2, .pass = 0.2, .architecture_pass = 0.2},
}};
inline constexpr Term<> kFilter{{
    .name = "filter",
    .meaning = "The sweeps over its filters, to lay them out or to sum their gradient",
    .unit = unit::kFactor,
    .median = 2,
    .source = "estimate",
    .bounds = {0, 1e5},
    .spreads = {.all = 1, .units = 0.7, .pass = 0.7, .architecture = 0.7},
}};
inline constexpr Term<> kGather{{
    .name = "gather",
    .meaning = "The sweeps over a strided input, to gather it or to scatter its gradient",
    .unit = unit::kFactor,
    .median = 0.5,
    .source = "estimate",
    .bounds = {0, 1e5},
    .spreads = {.all = 1, .units = 0.7, .pass = 0.7, .architecture_pass = 0.7},
}};
inline constexpr Term<> kPointwise{{
    .name = "pointwise",
    .meaning = "The time of its arithmetic with a window of 1x1",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the physical model",
    .bounds = {1e-3, 1e3},
    .spreads = {.all = 0.2, .units = 0.15, .pass = 0.15, .architecture = 0.15},
}};
inline constexpr Term<> kStrided{{
    .name = "strided",
    .meaning = "The time of its arithmetic with a stride",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the physical model",
    .bounds = {1e-3, 1e3},
    .spreads = {.all = 0.3, .units = 0.3, .pass = 0.3, .architecture_pass = 0.3},
}};
inline constexpr Term<> kStridedPointwise{{
    .name = "strided_pointwise",
    .meaning = "The time of its arithmetic with a stride and a window of 1x1",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the physical model",
    .bounds = {1e-3, 1e3},
    .spreads = {.all = 0.2, .units = 0.2, .pass = 0.2, .architecture_pass = 0.2},
}};
inline constexpr Term<> kThin{{
    .name = "thin",
    .meaning = "The logarithm of its arithmetic's time, by half that of how far the input is below 8 channels",
    .unit = unit::kSlope,
    .median = 0,
    .source = "the physical model",
    .bounds = {-10, 10},
    .spreads = {.all = 0.3, .units = 0.3, .pass = 0.3, .architecture_pass = 0.3},
}};
inline constexpr Term<> kGrouped{{
    .name = "grouped",
    .meaning = "Its time where narrow groups are packed into one tile",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the physical model",
    .bounds = {1e-3, 1e3},
    .spreads = {.all = 0.2, .architecture = 0.2},
}};
inline constexpr Term<> kFourier{{
    .name = "fourier",
    .meaning = "The time of its arithmetic with a window of 5 and up, which an FFT may take",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the physical model",
    .bounds = {1e-3, 1e3},
    .spreads = {.all = 0.3, .architecture = 0.2},
}};
inline constexpr Term<> kWinogradMath{{
    .name = "winograd_math",
    .meaning = "The time of Winograd's products over that at the peak rate",
    .unit = unit::kFactor,
    .median = 1.2,
    .source = "estimate",
    .bounds = {1e-2, 1e4},
    .spreads = {.all = 0.3, .pass = 0.2, .architecture = 0.3, .device = 0.2, .untuned = 0.3},
}};
inline constexpr Term<> kWinogradMemory{{
    .name = "winograd_memory",
    .meaning = "The time of Winograd's transforms over that at the full bandwidth",
    .unit = unit::kFactor,
    .median = 1.3,
    .source = "estimate",
    .bounds = {1e-2, 1e4},
    .spreads = {.all = 0.3, .untuned = 0.3},
}};

inline constexpr auto kAll = std::to_array<const TermDefinition*>(
    {&kScale, &kLaunch, &kMath, &kMemory, &kWaves, &kRamp, &kEpilogue, &kLatency, &kNarrow, &kFilter, &kGather,
     &kPointwise, &kStrided, &kStridedPointwise, &kThin, &kGrouped, &kFourier, &kWinogradMath, &kWinogradMemory});

}  // namespace epochcast::models::conv_term

/// The terms of matrix products, which coarse layers share.
namespace epochcast::models::gemm_term {

inline constexpr Term<> kScale{{
    .name = "scale",
    .meaning = "The whole time of a matrix product on one device",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the physical model",
    .bounds = {1e-3, 1e3},
    .spreads = {.device = 0.1, .untuned = 0.1},
}};
inline constexpr Term<Seconds> kLaunch{{
    .name = "launch",
    .meaning = "The device's fixed time for a matrix product",
    .unit = unit::kMicroseconds,
    .median = 8,
    .source = "estimate",
    .bounds = {1e-3, 1e6},
    .spreads = {.all = 0.7, .units = 0.5, .architecture = 0.4, .device = 0.25, .untuned = 2},
}};
inline constexpr Term<> kMath{{
    .name = "math",
    .meaning = "The time of its arithmetic over that at the peak rate",
    .unit = unit::kFactor,
    .median = 1.2,
    .source = "estimate",
    .bounds = {1e-2, 1e4},
    .spreads = {.all = 0.3,
                .units = 0.15,
                .pass = 0.1,
                .architecture = 0.15,
                .architecture_pass = 0.05,
                .device = 0.1,
                .untuned = 0.2},
}};
inline constexpr Term<> kMemory{{
    .name = "memory",
    .meaning = "The time of its memory traffic over that at the full bandwidth",
    .unit = unit::kFactor,
    .median = 1.3,
    .source = "estimate",
    .bounds = {1e-2, 1e4},
    .spreads = {.all = 0.3,
                .units = 0.2,
                .pass = 0.2,
                .architecture = 0.2,
                .architecture_pass = 0.2,
                .device = 0.1,
                .untuned = 0.3},
}};
inline constexpr Term<> kWaves{{
    .name = "waves",
    .meaning = "What is added to the power of 1 by which a last wave of tiles that is not full slows it",
    .unit = unit::kSlope,
    .median = 0,
    .source = "the physical model",
    .bounds = {-10, 10},
    .spreads = {.all = 0.5, .units = 0.2, .architecture = 0.2},
}};
inline constexpr Term<> kRamp{{
    .name = "ramp",
    .meaning = "The time to fill and drain the device, over what the choice of tiles assumes",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the physical model",
    .bounds = {0, 1e4},
    .spreads = {.all = 1, .units = 0.5, .architecture = 0.5},
}};
inline constexpr Term<> kEpilogue{{
    .name = "epilogue",
    .meaning = "The time to write a tile out, over what the choice of tiles assumes",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the physical model",
    .bounds = {0, 1e4},
    .spreads = {.all = 1, .units = 0.5, .architecture = 0.5, .untuned = 1},
}};
inline constexpr Term<Seconds> kLatency{{
    .name = "latency",
    .meaning = "One term of a tile's sums, on a unit with nothing else to do",
    .unit = unit::kMicroseconds,
    .median = 0.02,
    .source = "estimate",
    .bounds = {0, 1e3},
    .spreads = {.all = 1, .units = 0.7, .architecture = 0.7},
}};
inline constexpr Term<> kNarrow{{
    .name = "narrow",
    .meaning = "The logarithm of its arithmetic's time, as the result narrows to nothing",
    .unit = unit::kSlope,
    .median = 0,
    .source = "the physical model",
    .bounds = {-10, 10},
    .spreads = {.all = 0.3, .units = 0.3, .architecture = 0.3},
}};
inline constexpr Term<Seconds> kCoarseLaunch{
    kLaunch.where("The device's fixed time for a kernel of a coarse layer", 2)};
inline constexpr Term<> kCoarseMath{
    kMath.where("The time of a coarse layer's small products over that at the peak rate", 2.4)};

inline constexpr auto kAll =
    std::to_array<const TermDefinition*>({&kScale, &kLaunch, &kMath, &kMemory, &kWaves, &kRamp, &kEpilogue, &kLatency,
                                          &kNarrow, &kCoarseLaunch, &kCoarseMath});

}  // namespace epochcast::models::gemm_term

/// The terms of kernels with no matrix product. Each kind of them has effects of its own.
namespace epochcast::models::stream_term {

inline constexpr Term<> kScale{{
    .name = "scale",
    .meaning = "The whole time of a streaming kernel on one device",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the physical model",
    .bounds = {1e-3, 1e3},
    .spreads = {.device = 0.1},
}};
inline constexpr Term<Seconds> kLaunch{{
    .name = "launch",
    .meaning = "The device's fixed time for a streaming kernel",
    .unit = unit::kMicroseconds,
    .median = 2,
    .source = "estimate",
    .bounds = {1e-3, 1e6},
    .spreads = {.all = 0.2, .units = 0.3, .pass = 0.1, .architecture = 0.3, .architecture_pass = 0.2, .device = 0.2},
}};
inline constexpr Term<> kMath{{
    .name = "math",
    .meaning = "The time of its issue slots over that at the vector peak",
    .unit = unit::kFactor,
    .median = 1,
    .source = "estimate",
    .bounds = {1e-3, 1e4},
    .spreads = {.all = 0.2, .units = 0.2, .pass = 0.1, .architecture = 0.2, .architecture_pass = 0.2, .device = 0.1},
}};
inline constexpr Term<> kMemory{{
    .name = "memory",
    .meaning = "The time of its memory traffic over that at the full bandwidth",
    .unit = unit::kFactor,
    .median = 1.3,
    .source = "estimate",
    .bounds = {1e-3, 1e4},
    .spreads = {.all = 0.1, .units = 0.2, .pass = 0.05, .architecture = 0.1, .architecture_pass = 0.1, .device = 0.1},
}};
inline constexpr Term<> kPointwiseMemory{
    kMemory.where("The time of a plain stream over that at the full bandwidth", 1.1)};
inline constexpr Term<> kPoolMemory{
    kMemory.where("The time of pooling's gathers and scatters over that at the full bandwidth", 2.5)};
inline constexpr Term<> kCached{{
    .name = "cached",
    .meaning = "The logarithm of its traffic's time, as the tensors come to fit in the cache",
    .unit = unit::kSlope,
    .median = 0,
    .source = "the physical model",
    .bounds = {-10, 10},
    .spreads = {.all = 0.1, .units = 0.2, .architecture = 0.2},
}};

inline constexpr auto kAll = std::to_array<const TermDefinition*>(
    {&kScale, &kLaunch, &kMath, &kMemory, &kPointwiseMemory, &kPoolMemory, &kCached});

}  // namespace epochcast::models::stream_term

/// The term of a device that is only like another. Its effect is named `layers.borrower-DEVICE.scale`.
namespace epochcast::models::borrower_term {

inline constexpr Term<> kScale{{
    .name = "scale",
    .meaning = "One doubt for all its kernels, which therefore does not average out over a network",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the device that it is like",
    .bounds = {1e-3, 1e3},
    .spreads = {.device = 0.15},
}};

inline constexpr auto kAll = std::to_array<const TermDefinition*>({&kScale});

}  // namespace epochcast::models::borrower_term
