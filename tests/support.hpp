#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

#include "core/input/files.hpp"
#include "core/input/input.hpp"
#include "tests/namespace.hpp"

namespace epochcast::tests {

inline Input json_input(std::string_view text) { return Input::parse(text, "test.json"); }

/// The message of the InputError that `action` throws, or "" if it throws none.
template <class Action>
std::string refusal(const Action& action) {
  try {
    static_cast<void>(action());
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

/// A path in the folder of public measurements.
inline std::string data_path(std::string_view relative = "") {
  const char* folder = std::getenv("EPOCHCAST_DATA");
  return std::filesystem::path(folder != nullptr ? folder : "../shared/data") / relative;
}

#define SKIP_WITHOUT_DATA() \
  if (!std::filesystem::exists(data_path())) GTEST_SKIP() << "no measurements: set EPOCHCAST_DATA"

/// A folder that goes with the test.
class Scratch {
 public:
  Scratch() : folder_(std::filesystem::temp_directory_path() / "epochcast-XXXXXX") {
    folder_ = mkdtemp(folder_.data());
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string path(std::string_view name = "") const { return std::filesystem::path(folder_) / name; }
  /// Writes a file, with any folders above it, and returns its path.
  std::string write(std::string_view name, std::string_view text) const {
    std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
    write_file(path(name), text);
    return path(name);
  }

 private:
  std::string folder_;
};

}  // namespace epochcast::tests
