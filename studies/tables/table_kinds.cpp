#include "studies/tables/table_kind.hpp"

namespace epochcast::studies {

TableKind layers_table();
TableKind networks_table();
TableKind collectives_table();
TableKind storage_table();
TableKind runs_table();
TableKind sync_methods_table();
TableKind updates_table();

std::span<const TableKind> table_kinds() {
  // Layers, networks, collectives and storage come before the kinds that use them.
  // clang-format off
  static const std::vector<TableKind> kinds{
      layers_table(),
      networks_table(),
      collectives_table(),
      storage_table(),
      runs_table(),
      sync_methods_table(),
      updates_table(),
  };
  // clang-format on
  return kinds;
}

}  // namespace epochcast::studies
