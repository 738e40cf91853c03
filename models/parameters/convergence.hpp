#pragma once

#include <array>

#include "models/parameters/term.hpp"

/// The terms of the epochs to a target. An effect is named `runs.convergence.WORKLOAD.MEMBER.epochs`, where the member
/// of the workload's own effect is the term's name. A workload's `level_sd` replaces the spread of that effect on
/// kLevel, scales that on kTilt, and adds half of itself to that on kSpread.
namespace epochcast::models::convergence_term {

inline constexpr Term<> kLevel{{
    .name = "all",
    .meaning = "The epochs to the target over those of the convergence points",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the workload's convergence points",
    .bounds = {1e-3, 1e3},
    .spreads = {.workload = 0.1, .family = 0.1, .point = 0.08, .rules = 0.06},
}};
inline constexpr Term<> kOpenLevel{{
    .name = "open",
    .meaning = "On top of the level in the open division, which may change anything",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the workload's convergence points",
    .bounds = {1e-3, 1e3},
    .spreads = {.workload = 0.3, .family = 0.6},
}};
inline constexpr Term<> kTilt{{
    .name = "tilt",
    .meaning = "The power of the batch by which the epochs depart from the points",
    .unit = unit::kSlope,
    .median = 0,
    .source = "the workload's convergence points",
    .bounds = {-3, 3},
    .spreads = {.workload = 0.025},
}};
inline constexpr Term<> kBelow{{
    .name = "below",
    .meaning = "The power by which the epochs rise as the batch falls below the first point",
    .unit = unit::kSlope,
    .median = 0,
    .source = "estimate",
    .bounds = {-3, 3},
    .spreads = {.workload = 0.1},
}};
inline constexpr Term<> kBeyond{{
    .name = "beyond",
    .meaning = "What is added to the last slope of the points, beyond them",
    .unit = unit::kSlope,
    .median = 0,
    .source = "the workload's convergence points",
    .bounds = {-3, 3},
    .spreads = {.workload = 0.2},
}};
inline constexpr Term<> kSpread{{
    .name = "spread",
    .meaning = "One workload's spread of the epochs between seeds, over that of its points",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the workload's convergence points",
    .bounds = {1e-3, 1e3},
    .spreads = {.workload = 0.2},
}};
inline constexpr Term<> kOpenSpread{{
    .name = "open.spread",
    .meaning = "On top of the spread in the open division",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the workload's convergence points",
    .bounds = {1e-3, 1e3},
    .spreads = {.workload = 0.5},
}};

inline constexpr auto kAll =
    std::to_array<const TermDefinition*>({&kLevel, &kOpenLevel, &kTilt, &kBelow, &kBeyond, &kSpread, &kOpenSpread});

}  // namespace epochcast::models::convergence_term
