#pragma once

#include <string>
#include <string_view>

namespace epochcast::core {

/// Runs the named Job in a fresh SimGrid process and returns its reply.
///
/// SimGrid allows one engine in a process, aborts on faults and takes over SIGINT, so only `epochcast-worker` links it.
/// Workers start on first use, one for each calling thread, and end with this process. A crash or a time-out there is
/// an EngineError here; an InputError there is one here. Safe from any thread, and after a fork.
std::string run_job(std::string_view job, std::string_view request);

/// Starts a worker, unless one is idle, and does not wait for it. Loading SimGrid takes as long as planning a job.
void prepare_worker();

}  // namespace epochcast::core
