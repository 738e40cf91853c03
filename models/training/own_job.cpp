#include "models/training/own_job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "models/parameters/resemblance.hpp"
#include "models/parameters/trends.hpp"
#include "models/training/scenario.hpp"

namespace epochcast::models {

JobSize size_of(const Layout& layout) {
  return {std::log2(layout.training_nodes()), std::log2(layout.ranks_per_node()), std::log2(layout.local_batch)};
}

double OwnJob::share() const {
  if (is_carried()) return 0;
  return measured_on == Where::kResembledMachine ? kResemblance : 1;
}

double OwnJob::spread(const Spreads& of_term) const {
  return std::hypot(shares_stack ? std::hypot(of_term.family, of_term.code, of_term.release) : 0,
                    shares_machine ? of_term.machine : 0);
}

std::string settings_of(const Scenario& scenario) {
  const Layout& layout = scenario.layout;
  const Parallelism& parallel = layout.parallel;
  const std::string divided = !parallel.divides_model()
                                  ? ""
                                  : fmt::format(" stages {} sharding {}", parallel.pipeline,
                                                kShardingNames[static_cast<std::size_t>(parallel.sharding)]);
  return fmt::format("{} {} {} split {} passes {} instances {}{}{}{}", scenario.platform.node.device.name,
                     kPrecisionNames[static_cast<std::size_t>(scenario.precision)],
                     kSyncMethodNames[static_cast<std::size_t>(scenario.sync.method)], layout.model_parallel,
                     layout.grad_accumulation, layout.instances, scenario.stack.graphs ? " graphs" : "",
                     scenario.data.staging == Staging::kNone ? " unstaged" : "", divided);
}

namespace {

/// Adds what the scenario's size and settings change from the job's smallest run.
void add_trend(EffectSum& sum, const OwnJob& job, const Scenario& scenario) {
  using namespace trend_term;
  const JobSize size = size_of(scenario.layout);
  const auto add = [&](const Term<>& term, std::size_t axis, double weight, std::string_view from = "") {
    sum.add(job.roughness[axis] * term.spreads.job,
            {"job", job.name, fmt::format("{}{}", kSizeNames[axis], from), term.name}, weight);
  };
  const std::array bends{&kNodeBend, &kDeviceBend, &kBatchBend};
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    const double here = size[axis];
    const double first = job.first_size[axis];
    add(kTrend, axis, here - first);
    for (int doubling = static_cast<int>(std::min(here, first)); doubling < std::max(here, first); ++doubling) {
      const auto done = [&](double place) { return std::clamp(place - doubling, 0.0, 1.0); };
      add(*bends[axis], axis, done(here) - done(first), fmt::format("-from-{}", Count{1} << doubling));
    }
  }
  add(kSecondNode, kAlongNodes,
      job.network_share * ((size[kAlongNodes] > 0 ? 1 : 0) - (job.first_size[kAlongNodes] > 0 ? 1 : 0)));
  sum.add(kPerSample.spreads.job, {"job", job.name, kPerSample.name},
          job.unexpected_share * (size[kAlongBatch] - job.first_size[kAlongBatch]));
  if (const std::string settings = settings_of(scenario); settings != job.first_settings)
    sum.add(kSettings.spreads.job, {"job", job.name, settings, kSettings.name});
}

}  // namespace

Traced unexplained_factor(const Scenario& scenario, const Calibration& calibration) {
  using namespace trend_term;
  if (!scenario.own_job) return 1;
  const OwnJob& job = *scenario.own_job;
  EffectSum sum(calibration, "runs");
  sum.add(kFarOff.spreads.job, {"job", job.name, kFarOff.name}, job.far_off);
  if (job.measured_on != OwnJob::Where::kOtherJob) add_trend(sum, job, scenario);
  if (!job.is_carried()) return exp(job.share() * std::move(sum).total());
  EffectSum carried(calibration, "runs");
  carried.add(kCarried.spreads.job, {"job", job.name, scenario.platform.calibrated_as, kCarried.name});
  return exp(kCarried.at(std::move(carried).total()) * std::move(sum).total());
}

// Such a name is runs.job.JOB.SIZE.TERM, where SIZE may go on with -from-N, and only JOB may have dots.
std::optional<TrendAxis> axis_of(const Parameter& parameter) {
  using namespace trend_term;
  const std::string_view name = parameter.name;
  const std::size_t last_dot = name.rfind('.');
  const std::array scaled{kTrend.name, kNodeBend.name, kDeviceBend.name, kBatchBend.name, kSecondNode.name};
  if (!name.starts_with(OwnJob::kPrefix) || std::ranges::find(scaled, name.substr(last_dot + 1)) == scaled.end())
    return std::nullopt;
  const std::size_t end_of_job = name.rfind('.', last_dot - 1);
  for (std::size_t axis = 0; axis < kSizeNames.size(); ++axis) {
    if (name.substr(end_of_job + 1).starts_with(kSizeNames[axis]))
      return TrendAxis{std::string(name.substr(0, end_of_job).substr(OwnJob::kPrefix.size())), axis};
  }
  return std::nullopt;
}

}  // namespace epochcast::models
