#include "studies/choose/acceptance_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/input/table.hpp"
#include "studies/choose/acceptance_check.hpp"
#include "studies/predict/run_prediction.hpp"
#include "studies/tables/cases.hpp"

namespace epochcast::studies {
namespace {

Json acceptance_line(const std::string& test, const std::string& figure, double expected, double tolerance) {
  return {{"test", test},
          {"figure", figure},
          {"expected", expected},
          {"tolerance_percent", tolerance},
          {"limit", acceptance_limit(figure, expected, tolerance)}};
}

/// `field` is the figure's name in the prediction, and `scale` turns that into the figure's unit.
void add_predicted_time(Json& table, const std::string& test, const Json& columns, const std::string& figure,
                        const Json& prediction, const std::string& field, double scale = 1) {
  constexpr double kLeastTolerance = 5;  // Runs of one job differ by a few percent.
  const double predicted = prediction[field];
  if (!(predicted > 0) || !std::isfinite(predicted)) return;
  const double worst = prediction["intervals"][field][1];
  const double expected = std::stod(fmt::format("{:.4g}", scale * predicted));
  const double tolerance = std::max(kLeastTolerance, std::ceil(100 * (worst / predicted - 1)));
  table.emplace_back(acceptance_line(test, figure, expected, tolerance)).update(columns);
}

void add_lines_of_run(Json& table, const std::string& name, const ChosenRun& run) {
  const Json& result = run.answer.result;
  Json columns = Json::object();
  for (const char* key : {"workload", "nodes", "devices", "instances", "global_batch"}) columns[key] = result[key];
  columns["settings"] = run.settings_in_words();
  const Count instances = result["instances"];
  const std::string test = instances > 1 ? fmt::format("{}, {} at once", name, instances) : name + ", one model";
  const auto add = [&](const char* figure) { add_predicted_time(table, test, columns, figure, result, figure); };
  // Nobody trains a transformer to the end to accept a machine.
  if (run.answer.run->scenario.workload->transformer) return add("step_s");
  add("time_to_train_s");
  columns["steps_per_epoch"] = result["steps_per_epoch"];
  add("train_epoch_s");
}

/// The prediction for a row of a table of benchmarks, or null if the machine has nothing that it would measure.
Json predicted_benchmark(const Offer& offer, const Json& columns, const Calibration& calibration) {
  try {
    const Input row = offer.machine.merged({columns, ""});
    const Case parsed = kind_of(row).parse(row);
    return answer_cases(std::array{&parsed}, calibration, true).front().result;
  } catch (const InputError&) {
    return nullptr;
  }
}

void add_lines_of_collectives(Json& table, const Offer& offer, const Calibration& calibration) {
  const Count devices = offer.platform.node.devices;
  const auto add_allreduce = [&](Count nodes, Count bytes, std::string_view size) {
    const Json columns = {{"nodes", nodes}, {"op", "allreduce"}, {"ranks", nodes * devices}, {"bytes", bytes}};
    const Json result = nodes * devices > 1 ? predicted_benchmark(offer, columns, calibration) : Json();
    if (result.is_null()) return;
    add_predicted_time(table, fmt::format("all-reduce of {}, {}", size, nodes > 1 ? "all nodes" : "one node"), columns,
                       "time_us", result, "time_s", 1e6);
  };
  add_allreduce(1, Count{1} << 30U, "1 GiB");
  if (offer.nodes > 1) {
    add_allreduce(offer.nodes, Count{1} << 30U, "1 GiB");
    add_allreduce(offer.nodes, Count{1} << 20U, "1 MiB");
  }
}

/// The vendor has quoted this rate, and so is held to it and not to a forecast.
void add_line_of_storage(Json& table, const Offer& offer) {
  constexpr double kToleranceOfQuote = 10;
  const StorageTier& shared = offer.platform.storage.shared;
  const Bandwidth quoted = std::min(shared.read_bandwidth, shared.client_bandwidth * offer.nodes);
  if (!(quoted < kUnlimited)) return;
  table.push_back(
      acceptance_line("file system, as quoted", "bandwidth_bytes_per_s", quoted.value(), kToleranceOfQuote));
  table.back().update({{"nodes", offer.nodes}, {"tier", "shared"}, {"access", "read"}});
}

}  // namespace

Json acceptance_table(const Assessment& assessment, const Question& question) {
  Json table = Json::array();
  for (std::size_t w = 0; w < question.mix.size(); ++w) {
    const WorkloadScores& scores = assessment.workloads()[w];
    add_lines_of_run(table, question.mix[w].name, *scores.fastest);
    if (scores.full_machine->scenario.json() != scores.fastest->scenario.json())
      add_lines_of_run(table, question.mix[w].name, *scores.full_machine);
  }
  add_lines_of_collectives(table, assessment.offer(), question.calibration);
  add_line_of_storage(table, assessment.offer());
  return table;
}

std::string acceptance_csv(const Json& table) {
  Json lines = table;
  for (Json& line : lines) line.erase("limit");
  return to_csv(lines);
}

}  // namespace epochcast::studies
