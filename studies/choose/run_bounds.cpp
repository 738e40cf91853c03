#include "studies/choose/run_bounds.hpp"

#include <algorithm>

#include "core/engine/client.hpp"
#include "models/run/whole_run.hpp"
#include "studies/tune/least_times.hpp"

namespace epochcast::studies {

RunBounds::RunBounds(const SettingSpace& space, Calibration calibration, std::uint64_t seed)
    : space_(space), calibration_(std::move(calibration)), seed_(seed) {
  Workload workload = *space.job().workload;
  workload.sample_size = Bytes();
  without_data_ = std::make_shared<const Workload>(std::move(workload));
}

RunBounds::LeastParts RunBounds::simulate_without_data(Scenario job) const {
  job.workload = without_data_;
  job.data = {.staging = Staging::kRam};
  job.failures.reset();
  Notes unused;
  const PendingRun pending = plan_run(job, calibration_, {.seed = seed_}, unused);
  const RunTimes run = pending.finish(simulate(pending.plans));
  const Duration evaluation = run.concurrent_eval ? Duration() : run.eval * run.evals_per_epoch;
  return {run.warm_up.plain(), run.step.time.plain() / run.unexplained, (run.between_epochs + evaluation).plain()};
}

bool RunBounds::tighten(const SettingSpace::Candidate& candidate) {
  if (parts_.contains(candidate.setting) || candidate.least_epoch.value() == 0) return false;
  parts_[candidate.setting] = simulate_without_data(candidate.job);
  return true;
}

const RunBounds::LeastParts& RunBounds::least_parts(const SettingSpace::Candidate& candidate) {
  if (const auto own = parts_.find(candidate.setting); own != parts_.end()) return own->second;
  const auto [entry, fresh] = parts_.try_emplace({candidate.setting.model_parallel, candidate.setting.local_batch, 0});
  if (const std::optional<Scenario> smallest = fresh ? space_.on_fewest_nodes(candidate) : std::nullopt) {
    entry->second = simulate_without_data(*smallest);
    entry->second.rest_of_epoch = Seconds();  // More nodes evaluate sooner.
  }
  return entry->second;
}

RunBounds::LeastData& RunBounds::least_data(const Scenario& job, Count instances, Staging place) {
  // A batch's fixed costs are spread over so many samples that they vanish, and the bound holds for any batch.
  constexpr Count kVastBatch = 1'000'000;
  const auto [entry, fresh] = data_.try_emplace({job.layout.nodes, job.layout.model_parallel, instances, place});
  if (!fresh || job.given.train_epoch || job.given.staging) return entry->second;
  Scenario vast = job;
  vast.layout.instances = instances;
  vast.layout.local_batch = kVastBatch;
  vast.data.staging = place;
  try {
    // With no memory taken by the job, a cache on the device is as large as it can ever be.
    entry->second = {least_staging(vast, Bytes(), calibration_, seed_),
                     least_load(vast, Bytes(), calibration_, seed_) / vast.layout.global_batch()};
    if (place == Staging::kRamCache || place == Staging::kGpuCache)
      entry->second.cold_sample = least_data(job, instances, Staging::kNone).sample;
  } catch (const InputError& error) {
    entry->second.error = error.what();
  }
  return entry->second;
}

Seconds RunBounds::least_time(const SettingSpace::Candidate& candidate, Count instances, const LeastData& data) {
  const Scenario& job = candidate.job;
  const LeastParts& parts = least_parts(candidate);
  const double own_trend = unexplained_factor(job, calibration_).value();
  const double steps = job.steps_per_epoch() / static_cast<double>(job.layout.passes_in_step());
  const Seconds epoch =
      std::max(candidate.least_epoch, std::max(parts.step * steps, data.sample * job.samples_per_epoch) * own_trend);
  const Convergence& needed = candidate.convergence;
  const double epochs = (needed.epochs * needed.slowest_of(instances, job.pruned_instances)).value();
  // While a cache fills, each device reads its share of the data set from the file system.
  const double cold_samples = static_cast<double>(job.train_samples) * std::min(1.0, job.data.copies) /
                              static_cast<double>(job.layout.nodes * job.layout.ranks_per_node()) *
                              static_cast<double>(job.layout.replicas());
  const double cold_epochs = std::min(epochs * std::min(1.0, own_trend), cold_samples / job.samples_per_epoch);
  const Seconds cold_start =
      std::max(Seconds(), data.cold_sample * job.samples_per_epoch - epoch / own_trend) * cold_epochs;
  return (data.staging + parts.warm_up + cold_start + (epoch + parts.rest_of_epoch) * epochs) * kBelowRounding;
}

void RunBounds::learn_staging(const SettingSpace::Candidate& candidate, Count instances, Staging place,
                              Seconds staging) {
  least_data(candidate.job, instances, place).staging = staging;
}

Seconds RunBounds::of_fewest_nodes(const SettingSpace::Candidate& candidate, Count instances) {
  return least_time(candidate, instances, {});
}

Seconds RunBounds::in_place(const SettingSpace::Candidate& candidate, Count instances, Staging place) {
  const LeastData& data = least_data(candidate.job, instances, place);
  if (!data.error.empty()) throw InputError(data.error);
  return least_time(candidate, instances, data);
}

}  // namespace epochcast::studies
