#include "studies/choose/offer_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/interval.hpp"
#include "studies/choose/odds.hpp"
#include "studies/explore/explanation.hpp"
#include "studies/formats/named_files.hpp"
#include "studies/formats/scenario_format.hpp"
#include "studies/formats/unverified.hpp"

namespace epochcast::studies {
namespace {

void set_with_interval(Json& object, const char* field, const Traced& figure, const Question& question) {
  object[field] = figure.value();
  object["intervals"][field] = ninety_percent_interval(
      figure.value(), figure.value() > 0 ? question.calibration.tracing_doubt("runs").variance(log(figure)) : 0);
}

Json report_chosen_run(const ChosenRun& run) {
  const Json& result = run.answer.result;
  Json report = Json::object();
  for (const char* key : {"stack", "precision", "nodes", "instances", "global_batch", "local_batch", "model_parallel",
                          "staging", "step_s", "train_epoch_s", "staging_s", "epochs", "time_to_train_s",
                          "models_per_min", "memory_bytes", "bottleneck"}) {
    if (result.contains(key)) report[key] = result[key];
  }
  for (const char* field : {"time_to_train_s", "models_per_min"})
    report["intervals"][field] = result["intervals"][field];
  report["breakdown"] = {{"step", result["breakdown"]["step"]}, {"run", result["breakdown"]["run"]}};
  report["settings"] = run.settings_in_words();
  report["explanation"] = explain_limit(result);
  report["chosen"] = keys_of_job(run.scenario);
  report["simulated"] = run.simulated;
  return report;
}

/// The defaults of a workload's runs, but for those that only repeat a chosen size. Where the runs differ, both stand.
Json defaults_of_workload(const WorkloadScores& scores) {
  Json defaults = scores.lifelong_defaults;
  for (const auto& [key, why] : scores.fastest->answer.result["defaults"].items()) {
    if (defaults.value(key, Json()) != why) defaults[key + " (fastest run)"] = why;
  }
  for (const std::string key :
       {"nodes", "devices", "global_batch", "local_batch", "samples_per_epoch", "prices.node_hour"}) {
    defaults.erase(key);
    defaults.erase(key + " (fastest run)");
  }
  return defaults;
}

void report_whole_life(Json& row, const Assessment& assessment, const Question& question) {
  const WholeLife life = assessment.whole_life();
  const bool priced = assessment.offer().has_price();
  set_with_interval(row, "trained_models", life.models, question);
  set_with_interval(row, "whole_life_energy_j", life.energy, question);
  row["mean_power_w"] = life.energy.value() / question.prices.lifetime.value();
  row["electricity_cost"] = life.electricity.value();
  if (priced) {
    row["upkeep_cost"] = life.upkeep;
    set_with_interval(row, "whole_life_cost", life.cost, question);
    set_with_interval(row, "models_per_million", 1e6 * life.models / life.cost, question);
  }
  double goodput = 0;
  for (std::size_t w = 0; w < question.mix.size(); ++w) {
    const WorkloadScores& scores = assessment.workloads()[w];
    const Traced models = scores.sustained_per_min * busy_minutes(question);
    Json& part = row["mix"][question.mix[w].name];
    set_with_interval(part, "trained_models", models, question);
    if (priced) set_with_interval(part, "cost_per_model", life.cost / models, question);
    part["goodput"] = scores.goodput;
    goodput += question.share_of(w) * scores.goodput;
  }
  row["goodput"] = goodput;
}

double chance_of_meeting_deadline(const Assessment& assessment, const Question& question) {
  std::vector<Traced> times;
  for (const WorkloadScores& scores : assessment.workloads()) times.push_back(log(scores.time_to_train));
  return JointDraws(times, question.calibration.tracing_doubt("runs"), question.seed)
      .share_all_within(std::log(question.deadline->value()));
}

void report_caveats(Json& row, const Assessment& assessment, const Question& question) {
  std::map<std::string, std::set<std::string>> workloads_by_warning;
  Notes unverified;
  for (std::size_t w = 0; w < question.mix.size(); ++w) {
    const WorkloadScores& scores = assessment.workloads()[w];
    const std::string stack = scores.error.empty() ? scores.fastest->answer.result["stack"] : "";
    for (std::string& figure : unverified_figures(assessment.offer().job_of(question.mix[w]), stack))
      unverified.warn(std::move(figure));
    if (!scores.error.empty()) continue;
    for (const ChosenRun* run : {&*scores.fastest, &*scores.full_machine}) {
      for (const std::string warning : run->answer.result["warnings"])
        workloads_by_warning[warning].insert(question.mix[w].name);
      if (run->answer.result["time_to_train_s"] > question.prices.lifetime.value())
        workloads_by_warning["a chosen run is longer than the machine's life; set a deadline"].insert(
            question.mix[w].name);
    }
  }
  row["unverified"] = unverified.warnings;
  row["warnings"] = Json::array();
  for (const auto& [warning, workloads] : workloads_by_warning) {
    const std::string where =
        workloads.size() < question.mix.size() ? fmt::format("{} on ", fmt::join(workloads, ", ")) : "";
    row["warnings"].push_back(fmt::format("{}{}: {}", where, assessment.offer().label, warning));
  }
}

}  // namespace

Json keys_of_job(const Input& scenario) {
  static const SectionInfo subjects = job_fields();
  Json keys = Json::object();
  for (const auto& [key, value] : scenario.members()) {
    if (std::ranges::count(subjects.keys(), key) == 0) keys[key] = with_files_written_out(value, kind_named_by(key));
  }
  return keys;
}

Json report_offer(const Assessment& assessment, const Question& question) {
  const Offer& offer = assessment.offer();
  Json row = {{"device", offer.platform.node.device.name},
              {"nodes", offer.nodes},
              {"devices", offer.nodes * offer.platform.node.devices},
              {"quoted_nodes", offer.platform.nodes},
              {"sized_by", offer.sized_by},
              {"full_power_w", offer.full_power(question.prices).value()}};
  if (offer.has_price()) row["purchase_price"] = offer.purchase_price();
  if (const std::string obstacle = assessment.obstacle(); !obstacle.empty()) row["error"] = obstacle;
  if (assessment.runs_all()) {
    set_with_interval(row, "time_to_train_s", assessment.mean_of(&WorkloadScores::time_to_train), question);
    set_with_interval(row, "models_per_min", assessment.mean_of(&WorkloadScores::models_per_min), question);
    if (question.deadline) row["probability_in_time"] = chance_of_meeting_deadline(assessment, question);
  }
  for (std::size_t w = 0; w < question.mix.size(); ++w) {
    const WorkloadScores& scores = assessment.workloads()[w];
    Json& part = row["mix"][question.mix[w].name] = {{"weight", question.mix[w].weight}};
    if (scores.error.empty()) {
      part.update({{"fastest", report_chosen_run(*scores.fastest)},
                   {"full_machine", report_chosen_run(*scores.full_machine)},
                   {"assumed", defaults_of_workload(scores)}});
    } else {
      part["error"] = scores.error;
    }
  }
  if (assessment.runs_all()) report_whole_life(row, assessment, question);
  report_caveats(row, assessment, question);
  return row;
}

}  // namespace epochcast::studies
