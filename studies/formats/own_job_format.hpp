#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/notes.hpp"
#include "models/training/scenario.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// A job as a calibration keeps it.
struct StoredJob : OwnJob {
  std::string machine, stack, workload, device_kind;
  /// The keys that all of its runs stated, such as `stack` and `precision`, with their values in the largest run.
  Input settings;
  bool shares_workload = false;  ///< Others have measured it.
};

std::string job_name(const std::string& machine, const Scenario& scenario);

/// The facts of an own fit of runs.
Input facts_of(std::span<const StoredJob> jobs);
/// In the order in which they were calibrated. Valid until this thread asks for another calibration's.
const std::vector<StoredJob>& stored_jobs(const Calibration& calibration);

/// Sets the machine that the scenario's platform resembles, and its own job: that of this machine, or else in part that
/// of the one that it resembles, or of another on which the user's own stack ran the workload. Failing those, it
/// is a job that was far off, with the same stack, machine or workload of the user's own.
void find_own_job(Scenario& scenario, const Calibration& calibration, Notes& notes);

/// The scenario, with the stack, precision and batch that it leaves out as the user's runs had them.
///
/// The runs are those of the same job. Failing that, a stack of the user's own brings them to any machine with the same
/// kind of device, and its precision to any workload.
Input with_measured_settings(const Input& scenario, const Calibration& calibration, Notes& notes);

}  // namespace epochcast::studies
