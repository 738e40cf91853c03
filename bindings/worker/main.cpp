#include <vector>

#include "bindings/namespace.hpp"
#include "core/engine/plan_job.hpp"
#include "core/worker/server.hpp"
#include "models/async/async_allreduce.hpp"
#include "models/async/parameter_server.hpp"

int main() {
  using namespace epochcast::bindings;
  const std::vector<Job> jobs{
      {kPlanJob, run_plans},
      {kAsyncAllreduceJob, run_async_allreduce},
      {kParameterServerJob, run_parameter_server},
  };
  serve(jobs);
}
