#pragma once

#include <string>
#include <string_view>

#include "core/input/input.hpp"

namespace epochcast::core {

inline constexpr int kLongestExtendsChain = 16;

/// A JSON file that carries `"schema": 1`.
Input load_file(const std::string& path);

/// The object that `reference` stands for, with every `extends` merged in (the key stays, and may be ignored).
///
/// `reference` is a catalog name of this `kind` ("platform", "device", "workload"), a path, or an object.
Input resolve(const Input& reference, std::string_view kind);

/// The catalog entry of this kind and name, resolved. Entries are parsed once.
Input catalog_entry(std::string_view kind, std::string_view name);

}  // namespace epochcast::core
