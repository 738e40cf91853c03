#pragma once

#include <array>

#include "models/parameters/term.hpp"

/// The terms of a transformer's training. An effect is named `transformers.GROUP.MEMBER.TERM`, and TransformerTerms
/// adds them up. `use` is that of a stack with a workload on an architecture, `job` that of a stack on a machine,
/// `pairing` that of a precision, and `untuned` that of portable attention kernels on an architecture.
namespace epochcast::models::transformer_term {

inline constexpr Term<> kKernels{{
    .name = "kernels",
    .meaning = "A stack's kernel times in sustained training over those of the benchmarks",
    .unit = unit::kFactor,
    .median = 1.05,
    .source = "estimate",
    .bounds = {0.1, 100},
    .spreads = {.all = 0.1,
                .family = 0.06,
                .tuned = 0.05,
                .code = 0.02,
                .vendor = 0.15,
                .release = 0.03,
                .machine = 0.02,
                .architecture = 0.05,
                .device = 0.02,
                .use = 0.025,
                .job = 0.02},
}};
inline constexpr Term<> kKernelsPerYear{{
    .name = "kernels_per_year",
    .meaning = "The change in the logarithm of that with a stack's age",
    .unit = unit::kSlope,
    .median = 0.02,
    .source = "estimate",
    .bounds = {-1, 1},
    .spreads = {.all = 0.02},
}};
inline constexpr Term<> kNarrow{{
    .name = "narrow",
    .meaning = "On top of that, for products in fp8 or fp4",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the model of kernels",
    .bounds = {0.1, 100},
    .spreads = {.all = 0.1, .family = 0.05, .tuned = 0.05, .release = 0.04, .architecture = 0.05, .pairing = 0.1},
}};
inline constexpr Term<> kAttention{{
    .name = "attention",
    .meaning = "On top of that, for fused attention",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the model of kernels",
    .bounds = {0.1, 100},
    .spreads = {.all = 0.1, .family = 0.12, .tuned = 0.1, .release = 0.08, .architecture = 0.08, .untuned = 0.35},
}};
inline constexpr Term<> kAttentionPerYear{{
    .name = "attention_per_year",
    .meaning = "The change in the logarithm of that with a stack's age",
    .unit = unit::kSlope,
    .median = 0.1,
    .source = "estimate",
    .bounds = {-1, 1},
    .spreads = {.all = 0.08},
}};
inline constexpr Term<> kScores{{
    .name = "scores",
    .meaning = "On top of that, for the products and the softmax of unfused attention",
    .unit = unit::kFactor,
    .median = 1,
    .source = "the model of kernels",
    .bounds = {0.1, 100},
    .spreads = {.all = 0.3, .family = 0.15, .release = 0.1, .architecture = 0.15},
}};
inline constexpr Term<> kStreams{{
    .name = "streams",
    .meaning = "On top of that, for norms, activations, casts and the loss, which fusion changes the most",
    .unit = unit::kFactor,
    .median = 1.3,
    .source = "estimate",
    .bounds = {0.01, 100},
    .spreads = {.all = 0.3, .family = 0.35, .tuned = 0.3, .release = 0.15, .architecture = 0.2},
}};
inline constexpr Term<> kLoss{{
    .name = "loss",
    .meaning = "On top of streams, for the loss",
    .unit = unit::kFactor,
    .median = 1,
    .source = "one read and one write in fp32",
    .bounds = {0.01, 100},
    .spreads = {.all = 0.4, .family = 0.4, .release = 0.15},
}};
inline constexpr Term<> kExperts{{
    .name = "experts",
    .meaning = "On top of kernels, for the experts' products",
    .unit = unit::kFactor,
    .median = 1.15,
    .source = "estimate",
    .bounds = {0.1, 100},
    .spreads = {.all = 0.15, .family = 0.1, .release = 0.1, .architecture = 0.1},
}};
inline constexpr Term<> kRouting{{
    .name = "routing",
    .meaning = "On top of streams, for routing tokens and sorting them by expert",
    .unit = unit::kFactor,
    .median = 1.5,
    .source = "estimate",
    .bounds = {0.01, 100},
    .spreads = {.all = 0.5, .family = 0.3, .code = 0.3, .release = 0.3, .architecture = 0.2, .use = 0.4},
}};
inline constexpr Term<> kExpertsPerYear{{
    .name = "experts_per_year",
    .meaning = "The change in the logarithm of routing, and of the experts' traffic, with a stack's years before 2026",
    .unit = unit::kSlope,
    .median = 0.3,
    .source = "estimate",
    .bounds = {-3, 3},
    .spreads = {.all = 0.3},
}};
inline constexpr Term<> kOptimizer{{
    .name = "optimizer",
    .meaning = "On top of kernels, for the update",
    .unit = unit::kFactor,
    .median = 1.3,
    .source = "estimate",
    .bounds = {0.01, 100},
    .spreads = {.all = 0.3, .family = 0.4, .release = 0.2},
}};
inline constexpr Term<Seconds> kLaunch{{
    .name = "launch",
    .meaning = "The time to issue one kernel",
    .unit = unit::kMicroseconds,
    .median = 18,
    .source = "estimate",
    .bounds = {1e-3, 1e5},
    .spreads = {.all = 0.4,
                .family = 0.35,
                .tuned = 0.5,
                .release = 0.25,
                .machine = 0.1,
                .architecture = 0.15,
                .use = 0.15,
                .job = 0.1},
}};
inline constexpr Term<Seconds> kGraphLaunch{{
    .name = "graph_launch",
    .meaning = "The time to issue one kernel of a captured graph",
    .unit = unit::kMicroseconds,
    .median = 3,
    .source = "estimate",
    .bounds = {1e-3, 1e5},
    .spreads = {.all = 0.5},
}};
inline constexpr Term<> kExchangeLaunches{{
    .name = "exchange_launches",
    .meaning = "The kernels that take the host as long to issue as one collective",
    .unit = unit::kFactor,
    .median = 3,
    .source = "estimate",
    .bounds = {0, 1e3},
    .spreads = {.all = 0.5, .family = 0.5, .tuned = 0.5, .release = 0.4},
}};
inline constexpr Term<Seconds> kPassHost{{
    .name = "pass_host",
    .meaning = "The framework's own time for a micro-batch in one chunk",
    .unit = unit::kMilliseconds,
    .median = 0.6,
    .source = "estimate",
    .bounds = {1e-4, 1e6},
    .spreads = {.all = 0.7, .family = 0.7, .tuned = 0.7, .release = 0.3},
}};
inline constexpr Term<Seconds> kUpdateHost{{
    .name = "update_host",
    .meaning = "Its own time in an update",
    .unit = unit::kMilliseconds,
    .median = 8,
    .source = "estimate",
    .bounds = {1e-4, 1e6},
    .spreads = {.all = 0.7, .family = 0.7, .tuned = 0.7, .release = 0.4, .job = 0.3},
}};
inline constexpr Term<> kTensorTraffic{{
    .name = "tensor_traffic",
    .meaning = "The time of tensor-parallel collectives over that in a benchmark",
    .unit = unit::kFactor,
    .median = 1.1,
    .source = "estimate",
    .bounds = {0.1, 100},
    .spreads = {.all = 0.2,
                .family = 0.15,
                .tuned = 0.15,
                .vendor = 0.25,
                .release = 0.08,
                .machine = 0.1,
                .architecture = 0.1,
                .job = 0.05},
}};
inline constexpr Term<> kContextTraffic{{
    .name = "context_traffic",
    .meaning = "The same for context-parallel ones",
    .unit = unit::kFactor,
    .median = 1.1,
    .source = "estimate",
    .bounds = {0.1, 100},
    .spreads = {.all = 0.3, .family = 0.2},
}};
inline constexpr Term<> kExpertTraffic{{
    .name = "expert_traffic",
    .meaning = "The same for the experts' all-to-all",
    .unit = unit::kFactor,
    .median = 1.2,
    .source = "estimate",
    .bounds = {0.1, 100},
    .spreads = {.all = 0.3, .family = 0.2, .code = 0.2, .release = 0.2, .architecture = 0.3, .use = 0.3},
}};
inline constexpr Term<> kPipelineTraffic{{
    .name = "pipeline_traffic",
    .meaning = "The same for a pipeline's sends",
    .unit = unit::kFactor,
    .median = 1.3,
    .source = "estimate",
    .bounds = {0.1, 100},
    .spreads = {.all = 0.4, .family = 0.3, .machine = 0.2, .job = 0.1},
}};
inline constexpr Term<> kDataTraffic{{
    .name = "data_traffic",
    .meaning = "The same for weights and gradients",
    .unit = unit::kFactor,
    .median = 1.15,
    .source = "estimate",
    .bounds = {0.1, 100},
    .spreads = {.all = 0.2, .family = 0.2, .tuned = 0.15, .release = 0.1, .machine = 0.2, .job = 0.1},
}};
inline constexpr Term<> kCoveredLoss{{
    .name = "covered_loss",
    .meaning = "The share of an overlapped exchange's time that the kernels beside it lose, as odds",
    .unit = unit::kOdds,
    .median = 0.5,
    .source = "estimate",
    .bounds = {0, 100},
    .spreads = {.all = 0.6, .family = 0.5, .tuned = 0.5, .architecture = 0.3},
}};
inline constexpr Term<> kInterference{{
    .name = "interference",
    .meaning = "The share of the device that weights and gradients in flight take, as odds",
    .unit = unit::kOdds,
    .median = 0.15,
    .source = "estimate",
    .bounds = {0, 20},
    .spreads = {.all = 0.6, .family = 0.6, .architecture = 0.3},
}};
inline constexpr Term<> kJitter{{
    .name = "jitter",
    .meaning = "The spread of the ranks' speeds",
    .unit = unit::kShare,
    .median = 0.008,
    .source = "estimate",
    .bounds = {0, 1},
    .spreads = {.all = 0.6, .family = 0.3, .machine = 0.3},
}};

inline constexpr auto kAll = std::to_array<const TermDefinition*>(
    {&kKernels,         &kKernelsPerYear, &kNarrow,        &kAttention,      &kAttentionPerYear,
     &kScores,          &kStreams,        &kLoss,          &kExperts,        &kRouting,
     &kExpertsPerYear,  &kOptimizer,      &kLaunch,        &kGraphLaunch,    &kExchangeLaunches,
     &kPassHost,        &kUpdateHost,     &kTensorTraffic, &kContextTraffic, &kExpertTraffic,
     &kPipelineTraffic, &kDataTraffic,    &kCoveredLoss,   &kInterference,   &kJitter});

}  // namespace epochcast::models::transformer_term
