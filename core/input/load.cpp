#include "core/input/load.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

#include "core/fork_safe_mutex.hpp"
#include "core/input/catalog.hpp"
#include "core/input/files.hpp"
#include "core/input/files_read.hpp"
#include "core/input/text.hpp"

namespace epochcast::core {
namespace {

void check_schema(const Input& object) {
  if (const std::optional<Input> schema = object.find("schema"); schema && schema->count() != 1) {
    schema->fail(fmt::format("format {} is newer than this release, which reads format 1", schema->count()));
  }
}

Input resolve_at_depth(const Input& reference, std::string_view kind, const ForeignFormat* foreign, int depth) {
  if (depth > kLongestExtendsChain) {
    reference.fail(fmt::format("`extends` goes round in a circle, or deeper than {} files", kLongestExtendsChain));
  }
  if (reference.is_object()) {
    if (foreign != nullptr && foreign->recognises(reference)) return foreign->convert(reference, "");
    check_schema(reference);
    const std::optional<Input> base = reference.find("extends");
    return base ? resolve_at_depth(*base, kind, foreign, depth + 1).merged(reference) : reference;
  }
  const std::string name = reference.text();
  if (catalog_text(kind, lower_case(name))) return catalog_entry(kind, lower_case(name));
  const std::string path = reference.path();
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) {
    if (name.ends_with(".json") || name.find('/') != std::string::npos) reference.fail(path + ": no such file");
    reference.fail(fmt::format("{} is neither a {} in the catalog nor a file; {}", quoted(name), kind,
                               suggest(name, catalog_names(kind))));
  }
  return resolve_at_depth(load_file(path, foreign), kind, foreign, depth);
}

}  // namespace

Input load_file(const std::string& path, const ForeignFormat* foreign) {
  std::error_code ignored;
  const bool folder = foreign != nullptr && std::filesystem::is_directory(path, ignored);
  const std::filesystem::path place =
      folder ? std::filesystem::path(path) / foreign->file_name : std::filesystem::path(path);
  const auto read = [&] { return read_file(place, kLargestJsonBytes); };
  FilesRead* command = FilesRead::of_this_thread();
  Input file =
      Input::parse(command != nullptr ? *command->first_text(place, read) : read(), place, place.parent_path());
  if (foreign != nullptr && foreign->recognises(file)) return foreign->convert(file, place);
  if (!file.find("schema")) file.fail("schema", R"(is missing; start the file with "schema": 1)");
  check_schema(file);
  return file;
}

Input resolve(const Input& reference, std::string_view kind, const ForeignFormat* foreign) {
  return resolve_at_depth(reference, kind, foreign, 0);
}

Input catalog_entry(std::string_view kind, std::string_view name) {
  static std::map<std::string, Input> parsed;
  const std::string origin = fmt::format("{} {}", kind, name);
  std::unique_lock lock(fork_safe_mutex<Input>());
  if (const auto found = parsed.find(origin); found != parsed.end()) return found->second;
  lock.unlock();
  const std::optional<std::string_view> text = catalog_text(kind, name);
  if (!text) throw InputError(fmt::format("unknown {} {}; {}", kind, quoted(name), suggest(name, catalog_names(kind))));
  const Input entry = resolve(Input(Json::parse(*text), origin), kind);
  lock.lock();
  return parsed.emplace(origin, entry).first->second;
}

}  // namespace epochcast::core
