#pragma once

#include <array>

#include "models/parameters/term.hpp"

/// The terms of a transformer's matrix products and fused attention. An effect is named `kernels.GROUP.MEMBER.TERM`,
/// and TransformerKernels adds them up. `pairing` is that of a narrow precision: alone, on an architecture, and in a
/// source.
namespace epochcast::models::kernel_term {

inline constexpr Term<Seconds> kLaunch{{
    .name = "launch",
    .meaning = "The time of the shortest product",
    .unit = unit::kMicroseconds,
    .median = 4,
    .source = "estimate",
    .bounds = {0.01, 1e4},
    .spreads = {.all = 0.5, .architecture = 0.3, .pairing = 0.6, .source = 0.5},
}};
inline constexpr Term<> kProducts{{
    .name = "products",
    .meaning = "The time of a large product over that at the peak rate",
    .unit = unit::kFactor,
    .median = 1.3,
    .source = "estimate",
    .bounds = {1, 100},
    .spreads = {.all = 0.15,
                .pass = 0.03,
                .vendor = 0.25,
                .architecture = 0.1,
                .device = 0.03,
                .pairing = 0.06,
                .source = 0.06},
}};
inline constexpr Term<> kThrottle{{
    .name = "throttle",
    .meaning = "How that time grows with the peak rate for each watt, as a power",
    .unit = unit::kExponent,
    .median = 0.3,
    .source = "a clock goes as about the cube root of the power",
    .bounds = {0, 0.9},
    .spreads = {.all = 0.25},
}};
inline constexpr Term<> kEpilogue{{
    .name = "epilogue",
    .meaning = "The terms of a sum that take as long as starting and writing out its tile",
    .unit = unit::kFactor,
    .median = 100,
    .source = "estimate",
    .bounds = {0, 1e5},
    .spreads = {.all = 0.7, .architecture = 0.4, .pairing = 0.5, .source = 0.4},
}};
inline constexpr Term<> kWaves{{
    .name = "waves",
    .meaning = "How far a last wave of tiles that is partly empty costs a whole one, as a power",
    .unit = unit::kExponent,
    .median = 0.6,
    .source = "estimate",
    .bounds = {0, 1.5},
    .spreads = {.all = 0.5, .architecture = 0.2},
}};
inline constexpr Term<> kMemory{{
    .name = "memory",
    .meaning = "The time of a kernel's memory traffic over that at the full bandwidth",
    .unit = unit::kFactor,
    .median = 1.25,
    .source = "estimate",
    .bounds = {0.5, 100},
    .spreads = {.all = 0.15, .architecture = 0.15, .source = 0.15},
}};
inline constexpr Term<> kConversion{{
    .name = "conversion",
    .meaning = "The sweeps over its input that a benchmark's narrow product spends on converting it",
    .unit = unit::kFactor,
    .median = 0.3,
    .source = "estimate",
    .bounds = {0, 1e3},
    .spreads = {.architecture = 0.5, .source = 2.5},
}};
inline constexpr Term<Seconds> kAttentionLaunch{{
    .name = "attention_launch",
    .meaning = "The time of the shortest fused attention",
    .unit = unit::kMicroseconds,
    .median = 12,
    .source = "estimate",
    .bounds = {0.01, 1e4},
    .spreads = {.all = 0.5, .architecture = 0.4, .source = 0.5},
}};
inline constexpr Term<> kAttention{{
    .name = "attention",
    .meaning = "The time of long fused attention over that at the peak rate",
    .unit = unit::kFactor,
    .median = 1.7,
    .source = "FlashAttention-2 and 3 reach 50 to 75% of the peak; unverified",
    .bounds = {1, 100},
    .spreads = {.all = 0.2, .pass = 0.2, .vendor = 0.35, .architecture = 0.15, .device = 0.04, .source = 0.08},
}};
inline constexpr Term<> kAttentionRamp{{
    .name = "attention_ramp",
    .meaning = "The keys that take as long as starting and finishing a tile of queries",
    .unit = unit::kFactor,
    .median = 200,
    .source = "estimate",
    .bounds = {0, 1e5},
    .spreads = {.all = 0.7, .architecture = 0.4},
}};
inline constexpr Term<> kAttentionTail{{
    .name = "attention_tail",
    .meaning = "The waves of tiles that filling and draining the device takes",
    .unit = unit::kFactor,
    .median = 0.5,
    .source = "estimate",
    .bounds = {0, 100},
    .spreads = {.all = 0.7, .pass = 0.7, .architecture = 0.3},
}};
inline constexpr Term<> kNarrowHeads{{
    .name = "narrow_heads",
    .meaning = "How attention's time for an operation falls with the width of a head, as a power",
    .unit = unit::kExponent,
    .median = 0.3,
    .source = "estimate",
    .bounds = {0, 1},
    .spreads = {.all = 0.6, .architecture = 0.5},
}};

inline constexpr auto kAll = std::to_array<const TermDefinition*>(
    {&kLaunch, &kProducts, &kThrottle, &kEpilogue, &kWaves, &kMemory, &kConversion, &kAttentionLaunch, &kAttention,
     &kAttentionRamp, &kAttentionTail, &kNarrowHeads});

}  // namespace epochcast::models::kernel_term
