#include "studies/predict/predict.hpp"

#include "studies/predict/program_report.hpp"
#include "studies/predict/run_report.hpp"
#include "studies/predict/trace_prediction.hpp"

namespace epochcast::studies {

Pending plan_prediction(const Input& scenario, const Calibration& calibration, const PredictOptions& options) {
  if (const auto file = untrained_workload(scenario)) {
    return file->trace ? plan_trace_answer(scenario, *file, calibration, options)
                       : plan_program_answer(scenario, calibration, options);
  }
  return plan_run_answer(
      scenario, options.intervals ? calibration.tracing_doubt(domain_of_run(scenario)) : calibration.tracing(""),
      options);
}

Answer predict(const Input& scenario, const Calibration& calibration, const PredictOptions& options) {
  const Pending pending = plan_prediction(scenario, calibration, options);
  return pending.finish(simulate(pending.plans));
}

}  // namespace epochcast::studies
