#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace epochcast::core {

/// A file `<folder>/catalog/<kind>/<name>.json`, compiled into the library so that it needs no install path.
struct CatalogEntry {
  std::string_view kind, name, text;
};

/// Every entry, sorted by kind and name.
std::span<const CatalogEntry> catalog();
std::vector<std::string_view> catalog_names(std::string_view kind);
std::optional<std::string_view> catalog_text(std::string_view kind, std::string_view name);

}  // namespace epochcast::core
