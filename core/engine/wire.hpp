#pragma once

#include <cereal/archives/binary.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>
#include <string>
#include <string_view>

namespace epochcast::core {

/// A value with a cereal `serialize` member, as bytes for the worker or from it.
template <class T>
std::string pack(const T& value) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive{stream}(value);
  return std::move(stream).str();
}

template <class T>
T unpack(std::string_view bytes) {
  std::istringstream stream{std::string(bytes)};
  T value;
  cereal::BinaryInputArchive{stream}(value);
  return value;
}

}  // namespace epochcast::core
