#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "core/input/input.hpp"

namespace epochcast::core {

/// Where a parsed value came from. It can blame a field in a refusal, as `file: field: cause`, but cannot read one.
class Source {
 public:
  Source() = default;
  explicit Source(Input input) : input_(std::move(input)) {}

  [[nodiscard]] std::string where() const { return input_.where(); }
  [[noreturn]] void fail(std::string_view cause) const { input_.fail(cause); }
  /// Blames a member, whether or not it was stated.
  [[noreturn]] void fail(std::string_view key, std::string_view cause) const { input_.fail(key, cause); }

 private:
  Input input_;
};

}  // namespace epochcast::core
