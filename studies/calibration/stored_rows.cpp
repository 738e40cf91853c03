#include "studies/calibration/stored_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "core/input/load.hpp"
#include "core/input/text.hpp"
#include "models/parameters/calibrated_runs.hpp"
#include "studies/formats/named_files.hpp"
#include "studies/formats/own_job_format.hpp"
#include "studies/formats/scenario_format.hpp"
#include "studies/formats/workload_format.hpp"
#include "studies/tables/run_columns.hpp"

namespace epochcast::studies {
namespace {

/// A platform with no name is known by its file's, which writing it out would lose.
void keep_name_of_platform(const Input& row, const Calibration& start, Json& cells) {
  if (!cells.contains("platform") || !cells["platform"].is_object()) return;
  const Platform platform = load_platform(row.at("platform"));
  if (platform.nameless) cells["platform"]["calibrated_as"] = name_in_runs(platform, start);
}

/// The defaults that depend on the calibration must stay as they were, whatever is calibrated later.
void pin_settings(const Input& row, const Calibration& start, Json& cells, Json& assumed) {
  if (row.has("stack") && start.own_fit("runs") == nullptr) return;
  const Input stated = scenario_of_row(row);
  Notes notes;
  Input completed = with_measured_settings(stated, start, notes);
  if (!completed.has("stack"))
    completed = completed.with("stack", parse_scenario(completed, start, notes).stack.name, "");
  for (const auto& [key, why] : notes.defaults) {
    if (stated.has(key) || !completed.has(key)) continue;
    cells[key] = completed.at(key).json();
    assumed[key] = why;
  }
}

void warn_of_nameless_workloads(std::span<const StoredRow> rows, Notes& notes) {
  std::set<std::string> nameless;
  for (const auto& [row, assumed] : rows) {
    const std::optional<Input> workload = row.find("workload");
    if (workload && workload->is_object() && !resolve_workload(*workload).has("name"))
      nameless.insert(compact_json(workload->json()));
  }
  if (nameless.size() > 1)
    notes.warn(
        fmt::format("{} workloads have no `name`, so they are fitted as one; give each its own", nameless.size()));
}

/// Equal for rows that differ only in their labels, or in how they spell a number.
std::string without_labels(const Input& row) {
  std::map<std::string, std::string> cells;
  for (const auto& [key, cell] : row.json().items()) {
    if (key == "id" || key == "notes" || cell.is_null()) continue;
    const std::string text = cell.is_string() ? cell.get<std::string>() : compact_json(cell);
    const std::optional<double> number = parse_number(text);
    cells[key] = number ? fmt::format("{}", *number) : text;
  }
  return compact_json(cells);
}

}  // namespace

std::vector<StoredRow> store_rows(std::span<const CaseSet> sets, const Calibration& start, Notes& notes) {
  std::vector<StoredRow> rows;
  for (const CaseSet& set : sets) {
    for (const Case& each : set.cases) {
      check_interrupt();
      Json cells = with_files_written_out(each.row, "");
      Json assumed = Json::object();
      keep_name_of_platform(each.row, start, cells);
      if (set.kind->name == "runs" && each.row.has("workload")) pin_settings(each.row, start, cells, assumed);
      rows.push_back({Input(std::move(cells), each.row.where()), std::move(assumed)});
    }
  }
  warn_of_nameless_workloads(rows, notes);
  return rows;
}

void drop_repeats(std::vector<StoredRow>& rows, Notes& notes) {
  std::unordered_map<std::string, std::string> first_with;
  std::vector<std::pair<std::string, std::string>> repeats;
  std::erase_if(rows, [&](const StoredRow& each) {
    const auto [first, fresh] = first_with.try_emplace(without_labels(each.row), row_id(each.row));
    if (!fresh) repeats.emplace_back(row_id(each.row), first->second);
    return !fresh;
  });
  if (repeats.empty()) return;
  const auto& [repeat, original] = repeats.front();
  notes.warn(fmt::format("{} repeated {}, with the same settings and the same result, and counted once: {} repeats {}",
                         repeats.size(), repeats.size() == 1 ? "row" : "rows", repeat,
                         repeat == original ? "a row that was given before" : original));
}

std::vector<Input> plain_rows(std::span<const StoredRow> rows) {
  std::vector<Input> plain;
  plain.reserve(rows.size());
  for (const StoredRow& each : rows) plain.push_back(each.row);
  return plain;
}

Json rows_to_json(std::span<const StoredRow> rows) {
  Json stored = Json::array();
  Json files = Json::array();
  std::unordered_map<std::string, std::size_t> places;
  for (const auto& [row, assumed] : rows) {
    Json cells = row.json();
    for (Json& cell : cells) {
      if (!cell.is_object()) continue;
      const auto [place, fresh] = places.try_emplace(compact_json(cell), files.size());
      if (fresh) files.push_back(std::move(cell));
      cell = {{"file", place->second}};
    }
    Json& entry = stored.emplace_back(Json{{"from", row.where()}, {"cells", std::move(cells)}});
    if (!assumed.empty()) entry["assumed"] = assumed;
  }
  return {{"rows", std::move(stored)}, {"files", std::move(files)}};
}

std::vector<StoredRow> rows_from_json(const Input& object) {
  std::vector<StoredRow> rows;
  if (!object.has("rows")) return rows;
  const std::vector<Input> files = object.at("files").items();
  for (const Input& entry : object.at("rows").items()) {
    entry.allow({"from", "cells", "assumed"});
    Json cells = Json::object();
    for (const auto& [key, cell] : entry.at("cells").members()) {
      cells[key] = cell.is_object() ? files[cell.at("file").count(0, std::ssize(files) - 1)].json() : cell.json();
    }
    Json assumed = Json::object();
    for (const auto& [key, why] : entry.find("assumed").value_or(Input()).members()) assumed[key] = why.text();
    rows.push_back({Input(std::move(cells), entry.at("from").text()), std::move(assumed)});
  }
  return rows;
}

}  // namespace epochcast::studies
