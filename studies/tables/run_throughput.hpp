#pragma once

#include "core/input/input.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

struct Throughput {
  enum class Counts { kSamples, kTokens };
  enum class Of { kJob, kDevice };

  Counts counts;
  Of of;
  double per_second;
};

/// The `step_s` of a row of runs with this throughput: the samples in one pass of all replicas, over their rate.
///
/// Blames `cell` where the batch or the length of a sequence would be a guess. Throws NotModelled for a row to skip.
Seconds step_of_throughput(const Throughput& throughput, const Input& cell, const Input& row);

}  // namespace epochcast::studies
