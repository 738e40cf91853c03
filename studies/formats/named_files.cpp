#include "studies/formats/named_files.hpp"

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "core/input/catalog.hpp"
#include "core/input/load.hpp"
#include "core/input/text.hpp"
#include "studies/formats/hugging_face_config.hpp"
#include "studies/formats/workload_format.hpp"

namespace epochcast::studies {
namespace {

Json written_out(const Input& value, std::string_view kind, int files_deep) {
  // A platform may extend others, and so may its device, and the one which that is like.
  if (files_deep > 3 * kLongestExtendsChain) value.fail("its files name each other in a circle");
  const ForeignFormat* foreign = kind == "workload" ? &hugging_face_config() : nullptr;
  if (foreign != nullptr && foreign->recognises(value)) return resolve_workload(value).json();
  if (value.is_object()) {
    Json object = Json::object();
    for (const auto& [key, member] : value.members()) {
      // No other list names a file, and those of a trace are long.
      if (key == "slow_ranks" && member.is_list()) {
        object[key] = Json::array();
        for (const Input& item : member.items()) object[key].push_back(written_out(item, "", files_deep));
      } else {
        object[key] = written_out(member, kind_named_by(key, kind), files_deep);
      }
    }
    return object;
  }
  if (kind.empty() || !value.is_text() || catalog_text(kind, lower_case(value.text()))) return value.json();
  std::error_code missing;
  const bool names_file = (kind != "stack" || value.text().ends_with(".json")) && !value.text().empty() &&
                          (std::filesystem::is_regular_file(value.path(), missing) ||
                           (foreign != nullptr && std::filesystem::is_directory(value.path(), missing)));
  return names_file ? written_out(load_file(value.path(), foreign), kind, files_deep + 1) : value.json();
}

}  // namespace

std::string_view kind_named_by(std::string_view path, std::string_view within) {
  static const std::map<std::string_view, std::string_view> kinds{{"platform", "platform"}, {"device", "device"},
                                                                  {"like", "device"},       {"workload", "workload"},
                                                                  {"network", "workload"},  {"stack", "stack"}};
  for (const std::string_view key : split(path, '.')) {
    if (key == "extends") continue;
    const auto found = kinds.find(key);
    within = found == kinds.end() ? "" : found->second;
  }
  return within;
}

Json with_files_written_out(const Input& value, std::string_view kind) { return written_out(value, kind, 0); }

}  // namespace epochcast::studies
