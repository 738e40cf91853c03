#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/distributions/order_statistics.hpp"
#include "core/input/source.hpp"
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

inline constexpr double kWidestJitterCv = 10;

/// An entry of `slow_ranks`.
struct SlowRanks {
  Count ranks = 0;
  double factor = 1;             ///< On the time of their pass.
  std::optional<Device> device;  ///< Where they have another than the job's.
};

/// A scenario's `jitter` and `slow_ranks`.
struct JitterSpec {
  Source source;                             ///< Of `jitter`.
  std::optional<Distribution> distribution;  ///< Empty without `jitter`: the stack's fitted spread then applies.
  std::optional<Seconds> shift;              ///< The part of a pass that never varies, where it is stated as a time.
  std::vector<SlowRanks> slow_ranks;         ///< No more ranks in all than the job has.
};

/// What a JitterSpec applies to.
struct JitterContext {
  Count ranks = 1;
  Duration pass;     ///< The modelled forward and backward pass.
  Traced fitted_cv;  ///< The stack's lognormal, for a scenario without `jitter`. Zero for the ideal stack.
  /// The same pass on another device, for an entry of `slow_ranks` that names one.
  std::function<Duration(const Device&)> pass_on;
};

/// Refuses a `shift` that is longer than the pass.
Jitter job_jitter(const JitterSpec& spec, const JitterContext& context);

/// The mean time of the slowest rank's pass over the modelled time: what a synchronous step pays.
Traced slowest_factor(const Jitter& jitter);

/// Each rank's factor in each of so many steps. Unless `by_rank`, a step has only that of its slowest rank.
///
/// Every step has the right joint law. The longest draws of a group of ranks are stratified over the steps, so a few
/// steps give the mean of the slowest rank closely.
std::vector<std::vector<double>> draw_factors(const Jitter& jitter, Count steps, std::uint64_t seed, bool by_rank);

}  // namespace epochcast::models
