#pragma once

#include <string>
#include <string_view>

#include "core/input/input.hpp"

namespace epochcast::core {

inline constexpr int kLongestExtendsChain = 16;

/// Another program's JSON, which may stand for a file or an object of ours.
struct ForeignFormat {
  std::string_view file_name;  ///< A folder stands for the file of this name in it.
  bool (*recognises)(const Input& object);
  Input (*convert)(const Input& object, const std::string& path);  ///< The path is empty for an object.
};

/// A JSON file that carries `"schema": 1`, or one in the `foreign` format, converted.
Input load_file(const std::string& path, const ForeignFormat* foreign = nullptr);

/// The object that `reference` stands for, with every `extends` merged in (the key stays, and may be ignored).
///
/// `reference` is a catalog name of this `kind` ("platform", "device", "workload"), a path, or an object.
Input resolve(const Input& reference, std::string_view kind, const ForeignFormat* foreign = nullptr);

/// The catalog entry of this kind and name, resolved. Entries are parsed once.
Input catalog_entry(std::string_view kind, std::string_view name);

}  // namespace epochcast::core
