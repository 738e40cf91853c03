#include "studies/formats/own_job_format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "core/fit/stored_numbers.hpp"
#include "models/parameters/resemblance.hpp"
#include "studies/formats/scenario_format.hpp"
#include "studies/formats/stack_format.hpp"
#include "studies/formats/workload_format.hpp"

namespace epochcast::studies {
namespace {

constexpr const char* kOfOwnRuns = "the calibration's runs";

StoredJob parse_stored_job(const std::string& name, const Input& input) {
  StoredJob job{{.name = name,
                 .shares_stack = input.at("shares_stack").flag(),
                 .shares_machine = input.at("shares_machine").flag(),
                 .first_settings = input.at("first_settings").text(),
                 .network_share = log_spread(input.at("network_share"), Sign::kNotNegative),
                 .unexpected_share = log_spread(input.at("unexpected_share"), Sign::kNotNegative),
                 .far_off = log_spread(input.at("far_off"), Sign::kNotNegative),
                 .noise = log_spread(input.at("noise"), Sign::kNotNegative)},
                input.at("machine").text(),
                input.at("stack").text(),
                input.at("workload").text(),
                input.at("device_kind").text(),
                input.at("settings"),
                input.at("shares_workload").flag()};
  for (std::size_t axis = 0; axis < kSizeNames.size(); ++axis) {
    job.first_size[axis] = std::log2(input.at("first_size").at(kSizeNames[axis]).count(1, 1'000'000'000));
    job.roughness[axis] = log_spread(input.at("roughness").at(kSizeNames[axis]), Sign::kPositive);
  }
  for (const auto& [field, noise] : input.find("other_noise").value_or(Input()).members())
    job.other_noise[field] = log_spread(noise, Sign::kPositive);
  return job;
}

/// The last job that passes the test, or null.
template <class Test>
const StoredJob* last_job(const std::vector<StoredJob>& jobs, const Test& test) {
  const auto found = std::find_if(jobs.rbegin(), jobs.rend(), test);
  return found == jobs.rend() ? nullptr : &*found;
}

bool divides_among_replicas(const Input& scenario) {
  try {
    return scenario_layout(scenario).local_batch > 0;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

std::string job_name(const std::string& machine, const Scenario& scenario) {
  return fmt::format("{}/{}/{}", machine, scenario.stack.name, scenario.workload->name);
}

Input facts_of(std::span<const StoredJob> jobs) {
  Json all = Json::object();
  for (const StoredJob& job : jobs) {
    Json size = Json::object();
    Json roughness = Json::object();
    for (std::size_t axis = 0; axis < kSizeNames.size(); ++axis) {
      size[std::string(kSizeNames[axis])] = std::llround(std::exp2(job.first_size[axis]));
      roughness[std::string(kSizeNames[axis])] = job.roughness[axis];
    }
    all[job.name] = {{"machine", job.machine},
                     {"stack", job.stack},
                     {"workload", job.workload},
                     {"device_kind", job.device_kind},
                     {"settings", job.settings.json()},
                     {"shares_stack", job.shares_stack},
                     {"shares_machine", job.shares_machine},
                     {"shares_workload", job.shares_workload},
                     {"first_size", std::move(size)},
                     {"first_settings", job.first_settings},
                     {"network_share", significant(job.network_share, 3)},
                     {"unexpected_share", significant(job.unexpected_share, 3)},
                     {"far_off", significant(job.far_off, 3)},
                     {"noise", job.noise},
                     {"other_noise", job.other_noise},
                     {"roughness", std::move(roughness)}};
  }
  return {Json{{"jobs", std::move(all)}}, kOfOwnRuns};
}

const std::vector<StoredJob>& stored_jobs(const Calibration& calibration) {
  static const std::vector<StoredJob> none;
  const OwnFit* fit = calibration.own_fit("runs");
  if (fit == nullptr) return none;
  // Every row of a table asks for the same ones.
  thread_local Input parsed_from;
  thread_local std::vector<StoredJob> jobs;
  if (&parsed_from.json() == &fit->facts.json()) return jobs;
  std::vector<StoredJob> parsed;
  for (const auto& [name, job] : fit->facts.at("jobs").members()) parsed.push_back(parse_stored_job(name, job));
  parsed_from = fit->facts;
  return jobs = std::move(parsed);
}

void find_own_job(Scenario& scenario, const Calibration& calibration, Notes& notes) {
  const std::vector<StoredJob>& jobs = stored_jobs(calibration);
  if (jobs.empty() || scenario.stack.ideal) return;
  const std::string& resembled = scenario.resembles = resembled_machine(scenario.platform, calibration, "runs");
  if (!resembled.empty()) {
    notes.defaulted("platform.calibrated_as",
                    fmt::format("{}: it learns in part from {}, which has the same device and transport",
                                scenario.platform.calibrated_as, resembled));
  }
  const std::string& machine = resembled.empty() ? scenario.platform.calibrated_as : resembled;
  const std::string name = job_name(machine, scenario);
  const auto take = [&](const OwnJob& job, OwnJob::Where where) {
    scenario.own_job = job;
    scenario.own_job->measured_on = where;
  };
  const auto same_job = [&](const StoredJob& each) { return each.name == name; };
  const auto same_code = [&](const StoredJob& each) {
    return !each.shares_stack && each.stack == scenario.stack.name && each.workload == scenario.workload->name;
  };
  const auto far_off_and_related = [&](const StoredJob& each) {
    return each.far_off > 0 && ((!each.shares_stack && each.stack == scenario.stack.name) ||
                                (!each.shares_machine && each.machine == machine) ||
                                (!each.shares_workload && each.workload == scenario.workload->name));
  };
  if (const StoredJob* job = last_job(jobs, same_job)) {
    take(*job, resembled.empty() ? OwnJob::Where::kThisMachine : OwnJob::Where::kResembledMachine);
  } else if (const StoredJob* elsewhere = last_job(jobs, same_code)) {
    take(*elsewhere, OwnJob::Where::kOtherMachine);
  } else if (const StoredJob* related = last_job(jobs, far_off_and_related)) {
    take(*related, OwnJob::Where::kOtherJob);
  }
}

Input with_measured_settings(const Input& scenario, const Calibration& calibration, Notes& notes) {
  const std::vector<StoredJob>& jobs = stored_jobs(calibration);
  if (jobs.empty() || load_workload(scenario.at("workload"))->workload.transformer) return scenario;
  const Platform platform = scenario_platform(scenario);
  const std::string resembled = resembled_machine(platform, calibration, "runs");
  const std::string& machine = resembled.empty() ? platform.calibrated_as : resembled;
  const std::string workload = load_workload(scenario.at("workload"))->workload.name;
  Notes unused;
  const std::optional<Input> stated = scenario.find("stack");
  const std::string stack = stated ? load_stack(*stated, workload, platform.node.device, calibration, unused).name : "";

  const auto of_stack = [&](const StoredJob& job) { return stack.empty() || job.stack == stack; };
  const auto travels = [&](const StoredJob& job) {
    return of_stack(job) && !job.shares_stack && job.device_kind == platform.node.device.kind;
  };
  const StoredJob* job = last_job(jobs, [&](const StoredJob& each) {
    return of_stack(each) && each.workload == workload && each.machine == machine;
  });
  if (job == nullptr)
    job = last_job(jobs, [&](const StoredJob& each) { return travels(each) && each.workload == workload; });
  if (job == nullptr && stated) job = last_job(jobs, travels);
  if (job == nullptr) return scenario;

  Input completed = scenario;
  const auto take = [&](const std::string& key) {
    const std::optional<Input> value = job->settings.find(key);
    if (!value || scenario.has(key)) return;
    completed = completed.with(key, value->json(), kOfOwnRuns);
    const std::string shown = key == "stack" ? job->stack : value->is_object() ? value->json().dump() : value->text();
    notes.defaulted(key, fmt::format("{}: as in your runs of {} on {}", shown, job->workload, job->machine));
  };
  take("stack");
  take("precision");
  if (job->workload != workload) return completed;
  for (const char* key :
       {"model_parallel", "graphs", "sync", "train_samples", "pipeline_parallel", "sharding", "recompute", "attention"})
    take(key);
  if (job->machine == platform.calibrated_as) take("staging");
  if (scenario.has("micro_batch")) return completed;
  take("grad_accumulation");
  if (scenario.has("local_batch") || scenario.has("global_batch")) return completed;
  // Runs that kept their global batch keep it here too, where it can be divided.
  const std::optional<Input> global = job->settings.find("global_batch");
  const bool sized = scenario.has("nodes") || scenario.has("devices");
  take(global && sized && divides_among_replicas(completed.with("global_batch", global->json(), kOfOwnRuns))
           ? "global_batch"
           : "local_batch");
  return completed;
}

}  // namespace epochcast::studies
