#include "studies/tables/unmodelled_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/input/text.hpp"
#include "studies/formats/scenario_format.hpp"
#include "studies/formats/workload_format.hpp"

namespace epochcast::studies {
namespace {

struct UnmodelledSetting {
  std::string_view column;
  bool degree = false;       ///< Whether 1 turns it off. Otherwise 1 is "yes", or the first stage of sharding.
  std::string_view refines;  ///< The setting without which it has no effect, if any.
};

constexpr auto kUnmodelledSettings = std::to_array<UnmodelledSetting>({
    {.column = "tensor_parallel", .degree = true},
    {.column = "pipeline_parallel", .degree = true},
    {.column = "context_parallel", .degree = true},
    {.column = "expert_parallel", .degree = true},
    {.column = "sharding"},
    {.column = "virtual_stages", .degree = true, .refines = "pipeline_parallel"},
    {.column = "pipeline_schedule", .refines = "pipeline_parallel"},
    {.column = "shard_group", .degree = true, .refines = "sharding"},
    {.column = "sequence_parallel", .refines = "tensor_parallel"},
    {.column = "tp_overlap", .refines = "tensor_parallel"},
    {.column = "recompute"},
    {.column = "attention"},
    {.column = "attention_precision"},
    {.column = "train_tokens"},
    {.column = "failures"},
});

bool turned_off(const Input& cell, bool degree) {
  if (cell.json().is_structured()) return false;
  const std::string word = cell.json().is_boolean() ? cell.json().dump() : lower_case(trim(cell.text()));
  if (const std::optional<double> number = parse_number(word)) return *number == 0 || (degree && *number == 1);
  return word.empty() || word == "none" || word == "no" || word == "false" || word == "off";
}

void skip_other_sequence_length(const Input& cell, const Input& scenario) {
  const std::shared_ptr<const WorkloadFile> file = load_workload(scenario.at("workload"));
  const std::optional<Count> own = sequence_length_of(file->workload);
  if (!own || *own == cell.count()) return;
  throw NotModelled(
      fmt::format("{}: {} is not the {} tokens of {}; give a workload of that length, which `import` makes",
                  cell.where(), cell.count(), *own, file->workload.name));
}

void skip_several_micro_batches(const Input& cell, const Input& scenario) {
  const Count local_batch = scenario_layout(scenario).local_batch;
  if (cell.count() == local_batch) return;
  throw NotModelled(
      fmt::format("{}: cutting a batch of {} into passes of {} has no model; state one pass as `local_batch`, their "
                  "number as `grad_accumulation`, and the time as `update_s`",
                  cell.where(), local_batch, cell.count()));
}

}  // namespace

std::vector<std::string_view> unmodelled_columns() {
  std::vector<std::string_view> columns{"sequence_length", "micro_batch"};
  for (const UnmodelledSetting& setting : kUnmodelledSettings) columns.push_back(setting.column);
  return columns;
}

void skip_if_unmodelled(const Input& row, const Input& scenario) {
  for (const UnmodelledSetting& setting : kUnmodelledSettings) {
    const std::optional<Input> cell = row.find(setting.column);
    if (!cell || turned_off(*cell, setting.degree)) continue;
    // What it refines comes earlier in the list, so here that is turned off.
    if (!setting.refines.empty() && row.has(setting.refines)) continue;
    throw NotModelled(fmt::format("{}: a run with {} has no model", cell->where(), setting.column));
  }
  if (!scenario.has("workload")) return;
  if (const auto length = row.find("sequence_length")) skip_other_sequence_length(*length, scenario);
  if (const auto batch = row.find("micro_batch")) skip_several_micro_batches(*batch, scenario);
}

std::optional<Count> sequence_length_of(const Workload& workload) {
  std::optional<Count> length;
  for (const NetworkLayer& layer : workload.network->layers) {
    const Operation& operation = workload.network->operation(layer);
    if (operation.op->name != "attention") continue;
    if (length && *length != operation.input.front()) return std::nullopt;
    length = operation.input.front();
  }
  return length;
}

}  // namespace epochcast::studies
