#include "models/async/report.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/errors.hpp"

namespace epochcast::models {
namespace {

constexpr double kLongestPmf = 1e7;

/// The law of the count times `unit`.
Json report_counts(const char* name, const CountDistribution& law, std::int64_t unit) {
  const double largest = static_cast<double>(law.pmf.rbegin()->first) * unit;
  if (largest >= kLongestPmf) {
    throw InputError(fmt::format("sync: the {} reaches {:.0f}, beyond the limit of {:.0f} on its distribution", name,
                                 largest, kLongestPmf));
  }
  std::vector<double> pmf(static_cast<std::size_t>(largest) + 1);
  for (const auto& [count, probability] : law.pmf) pmf[count * unit] = probability;
  return {{"mean", law.mean.value * unit},   {"sd", law.sd.value * unit},  {"mean_error", law.mean.error * unit},
          {"sd_error", law.sd.error * unit}, {"cdf_error", law.cdf_error}, {"pmf", pmf}};
}

}  // namespace

Json report_async(const AsyncOutcome& outcome, std::int64_t local_batch, const Settling& settling, Notes& notes) {
  if (!outcome.settled) {
    notes.warn(
        fmt::format("the run did not settle to {:.3g}% within its budget of {} events: its means have a Monte Carlo "
                    "error of {:.2g}% or more; raise sync.max_events",
                    100 * settling.tolerance, settling.max_events, 100 * outcome.error));
  }
  Json result = {{"minibatch", report_counts("mini-batch", outcome.gradients, local_batch)},
                 {"staleness", report_counts("staleness", outcome.staleness, 1)},
                 {"monte_carlo",
                  {{"settled", outcome.settled},
                   {"error", outcome.error},
                   {"step_error_s", outcome.step.error},
                   {"updates", outcome.updates},
                   {"events", outcome.events}}}};
  if (outcome.discarded > 0) result["discarded_share"] = outcome.discarded;
  return result;
}

}  // namespace epochcast::models
