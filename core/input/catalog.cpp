#include "core/input/catalog.hpp"

namespace epochcast::core {

std::vector<std::string_view> catalog_names(std::string_view kind) {
  std::vector<std::string_view> names;
  for (const CatalogEntry& entry : catalog()) {
    if (entry.kind == kind) names.push_back(entry.name);
  }
  return names;
}

std::optional<std::string_view> catalog_text(std::string_view kind, std::string_view name) {
  for (const CatalogEntry& entry : catalog()) {
    if (entry.kind == kind && entry.name == name) return entry.text;
  }
  return std::nullopt;
}

}  // namespace epochcast::core
