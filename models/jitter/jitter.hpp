#pragma once

#include <functional>
#include <vector>

#include "core/distributions/order_statistics.hpp"
#include "core/input/input.hpp"
#include "models/namespace.hpp"
#include "platforms/device.hpp"

namespace epochcast::models {

/// How the time of a whole forward and backward pass varies from pass to pass and from rank to rank.
/// A rank's pass takes the modelled time, times its group's factor, times a draw of mean 1.
struct Jitter {
  struct Group {
    Count ranks;
    Traced factor;
  };

  Distribution law;           ///< Its `cv` is that below.
  Traced cv;                  ///< With slopes where it is the stack's fitted one.
  std::vector<Group> groups;  ///< Every rank, in order: the entries of `slow_ranks`, then the rest at a factor of 1.

  /// The groups without their slopes.
  [[nodiscard]] std::vector<ScaledDraws> draws() const;
};

/// What a scenario's `jitter` and `slow_ranks` apply to.
struct JitterContext {
  Count ranks = 1;
  Count ranks_per_node = 1;
  Duration pass;     ///< The modelled forward and backward pass.
  Traced fitted_cv;  ///< The stack's lognormal, for a scenario without `jitter`. Zero for the ideal stack.
  /// The same pass on another device, for an entry of `slow_ranks` that names one.
  std::function<Duration(const Device&)> pass_on;
};

/// Reads the members `jitter` and `slow_ranks` of a scenario. Both may be left out.
///
///     "jitter": {"distribution": "lognormal", "cv": 0.3, "shift": "90 ms"}
///     "slow_ranks": [{"count": 1, "factor": 1.5}, {"nodes": 2, "device": "p100-sxm2"}]
Jitter parse_jitter(const Input& scenario, const JitterContext& context);

/// The mean time of the slowest rank's pass over the modelled time: what a synchronous step pays.
Traced slowest_factor(const Jitter& jitter);

}  // namespace epochcast::models
