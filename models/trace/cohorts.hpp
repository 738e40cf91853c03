#pragma once

#include <vector>

#include "models/trace/trace.hpp"

namespace epochcast::models {

/// Ranks of one class that keep in step, so that one can stand for all.
struct Cohort {
  const RankClass* rank_class;
  Ranks ranks;
};

/// The fewest cohorts such that the ranks of each have their peers in the same cohorts, and the same cohorts in their
/// process groups. The middle stages of a pipeline, for one, may be a single class, but each is a cohort.
///
/// This is colour refinement: classes are split until nothing tells two ranks of one apart.
std::vector<Cohort> find_cohorts(const Trace& trace);

/// A cohort for each rank.
std::vector<Cohort> single_ranks(const Trace& trace);

/// The nodes that it takes to simulate them.
Count nodes_of(const std::vector<Cohort>& cohorts);

}  // namespace epochcast::models
