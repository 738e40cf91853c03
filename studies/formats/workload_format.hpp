#pragma once

#include <memory>

#include "core/input/fields.hpp"
#include "models/layers/workload.hpp"
#include "models/training/scenario.hpp"
#include "studies/namespace.hpp"

namespace epochcast::models {
struct MatchedTrace;
}

namespace epochcast::studies {

const Section<Workload>& workload_fields();
const Section<WorkloadDefaults>& workload_defaults_fields();

/// The object that a catalog name, a path or an object stands for, with its `extends` merged in. A path or an object
/// may be a Hugging Face config.
Input resolve_workload(const Input& reference);
/// The same for a reference of any kind, such as "platform".
Input resolve_any(const Input& reference, std::string_view kind);

/// `input` has its `extends` merged in.
Workload parse_workload(const Input& input);

/// A workload and its file. The sections `defaults`, `data`, `convergence` and `program` are read with the scenario,
/// since what they mean depends on the job.
struct WorkloadFile {
  Input input;
  Workload workload;
  std::shared_ptr<const MatchedTrace> trace;  ///< Null unless the workload is one.
};

/// `reference` is a catalog name, a path or an object. Recent workloads are parsed once.
std::shared_ptr<const WorkloadFile> load_workload(const Input& reference);

}  // namespace epochcast::studies
