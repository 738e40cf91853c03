#include <fmt/format.h>

#include <filesystem>

#include "bindings/verbs/verb.hpp"
#include "core/input/catalog.hpp"
#include "core/input/load.hpp"
#include "core/input/text.hpp"
#include "models/parameters/table.hpp"
#include "studies/formats/schemas.hpp"
#include "studies/formats/workload_format.hpp"

namespace epochcast::bindings {
namespace {

const std::vector<std::string_view> kListedKinds{"platform", "device", "workload", "stack", "library"};

Json list_parameters() {
  Json rows = Json::array();
  for (const TableSection& section : parameter_table()) {
    for (const TermDefinition* term : section.terms) {
      Json spreads = Json::object();
      for (const auto& [group, spread] : named_spreads(term->spreads)) spreads[std::string(group)] = spread;
      rows.push_back({{"domain", section.domain},
                      {"section", section.name},
                      {"name", term->name},
                      {"median", term->median},
                      {"unit", term->unit.symbol},
                      {"source", term->source},
                      {"description", term->meaning},
                      {"bounds", {term->bounds.least, term->bounds.most}},
                      {"spreads", std::move(spreads)}});
    }
  }
  return rows;
}

Json run_list(const Input& arguments, Session& /*session*/) {
  std::vector<std::string_view> kinds = kListedKinds;
  if (const auto kind = arguments.find("kind")) {
    kinds.emplace_back("parameter");
    const std::size_t chosen = kind->choice(kinds);
    if (chosen == kListedKinds.size()) return list_parameters();
    kinds = {kListedKinds[chosen]};
  }
  Json rows = Json::array();
  for (const std::string_view kind : kinds) {
    for (const std::string_view name : catalog_names(kind)) {
      rows.push_back(
          {{"kind", kind}, {"name", name}, {"description", catalog_entry(kind, name).text_or("description", "")}});
    }
  }
  return rows;
}

/// A workload's file or object, or a Hugging Face config, as the workload that it stands for.
Json shown_workload(const Input& reference) {
  const Input workload = resolve_workload(reference);
  parse_workload(workload);  // Refuses what `predict` would.
  Json shown = workload.json();
  shown.erase("extends");
  return shown;
}

Json run_show(const Input& arguments, Session& /*session*/) {
  if (arguments.at("name").is_object()) return shown_workload(arguments.at("name"));
  const std::string name = arguments.at("name").text();
  std::vector<std::string_view> names;
  for (const std::string_view kind : kListedKinds) {
    if (catalog_text(kind, name)) {
      Json entry = catalog_entry(kind, name).json();
      entry.erase("extends");
      return entry;
    }
    for (const std::string_view known : catalog_names(kind)) names.push_back(known);
  }
  if (const auto schemas = generated_schemas(); schemas.contains(name)) return schemas.at(name);
  if (std::error_code ignored; std::filesystem::exists(name, ignored)) return shown_workload(arguments.at("name"));
  arguments.fail("name", fmt::format("{} is not in the catalog; {}", quoted(name), suggest(name, names)));
}

}  // namespace

Verb list_verb() {
  return {
      "list",
      "List the catalog",
      {{"kind", Option::kArgument, "platform, device, workload, stack or library; or parameter, for the fitted terms"}},
      run_list};
}

Verb show_verb() {
  return {"show",
          "Print a catalog entry with its sources, as a file to start your own from",
          {{"name", Option::kArgument,
            "A name from `list`, a Hugging Face config.json, or scenario.schema.json, platform.schema.json or "
            "workload.schema.json"}},
          run_show};
}

}  // namespace epochcast::bindings
