#include <algorithm>
#include <array>
#include <cmath>

#include "bindings/verbs/arguments.hpp"
#include "core/input/text.hpp"

namespace epochcast::bindings {
namespace {

/// A cell of a table or a `--set` is text. It becomes a number if it spells one, unless its column holds names.
Json typed_cell(std::string_view column, const Json& cell) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"id", "notes", "platform", "device", "workload", "stack", "rules", "library", "library_version", "shape"});
  if (!cell.is_string() || std::find(kNames.begin(), kNames.end(), column) != kNames.end()) return cell;
  const std::optional<double> number = parse_number(cell.get_ref<const std::string&>());
  if (!number) return cell;
  const bool whole = *number == std::floor(*number) && std::abs(*number) <= static_cast<double>(kLargestCount);
  return whole ? Json(static_cast<Count>(*number)) : Json(*number);
}

Json run_read(const Input& arguments, Session& session) {
  if (!arguments.has("files")) throw InputError("read needs a log, a table or a folder of logs");
  Json rows = Json::array();
  for (const Input& row : rows_argument(arguments, "files", session.notes, RowUse::kListing)) {
    Json& typed = rows.emplace_back(Json::object());
    for (const auto& [column, cell] : row.members()) typed[column] = typed_cell(column, cell.json());
  }
  return rows;
}

}  // namespace

Verb read_verb() {
  return {
      "read",
      "Turn logs into a table: TensorBoard, Lightning, Weights & Biases, progress bars, Megatron-LM, torchtitan, "
      "the Hugging Face Trainer, MLPerf, nccl-tests, rccl-tests, OSU, IMB, IOR, mdtest, fio or the PyTorch profiler",
      {{"files", Option::kArguments, "Logs (plain or gzip), tables, or folders of them"}, kStatedOption},
      run_read};
}

}  // namespace epochcast::bindings
