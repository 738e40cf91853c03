#pragma once

#include <optional>

#include "core/input/fields.hpp"
#include "core/notes.hpp"
#include "models/parallel/layout_rules.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// The scenario's keys that say how a model is divided.
const Section<Parallelism>& parallel_fields();
/// Those of them for which a stack may have a usual value. It applies to transformers.
SectionInfo usual_parallel_fields();

/// The stated keys over the stack's usual ones, `usual`. Throws NotModelled for one that the workload cannot have.
Parallelism parse_parallelism(const Input& scenario, const Workload& workload, const Input& usual, Notes& notes);

/// Fills in the experts' tensor groups, and refuses degrees that do not divide what they must, naming the nearest that
/// do.
void check_degrees(const Input& scenario, Parallelism& parallel, const LayoutTargets& targets, Notes& notes);

/// Settles the schedule and its virtual stages, which depend on the micro-batches of an update.
void choose_schedule(const Input& scenario, const Workload& workload, Count micro_batches, Parallelism& parallel,
                     Notes& notes);

/// The keys above, with the values that they have.
Json parallel_keys(const Parallelism& parallel);

/// The tokens in a sample: the scenario's `sequence_length`, or else the workload's. Zero if neither says. Throws
/// NotModelled for a length that a list of layers does not have.
Count parse_sequence_length(const Input& scenario, const Workload& workload, Notes& notes);

}  // namespace epochcast::studies
