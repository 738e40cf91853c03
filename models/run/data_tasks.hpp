#pragma once

#include "models/lowering/job_machine.hpp"
#include "models/run/data_spec.hpp"
#include "models/training/input_pipeline.hpp"
#include "models/training/run_terms.hpp"

namespace epochcast::models {

/// The loading of one local batch for every device, where a cache holds this share of the data.
InputPipeline input_pipeline(const Scenario& scenario, const DataSpec& data, const RunTerms& terms,
                             double cached_share);

/// The copy before training, for a machine that has every node of the job. It is empty where nothing is copied.
/// Data streams through its stages, so they work side by side. Each has a reading.
JobGraph staging_graph(const Scenario& scenario, const DataSpec& data, const RunTerms& terms);

/// The nodes that stage: those that only evaluate too.
Allocation staging_allocation(const Scenario& scenario, std::uint64_t seed);

}  // namespace epochcast::models
