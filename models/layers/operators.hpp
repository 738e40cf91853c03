#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/layers/network.hpp"

namespace epochcast::models {

/// An entry of `layers`, with each "$name" replaced by its value.
class LayerFields {
 public:
  /// A `with` object, and those to try after it.
  struct Bindings {
    std::optional<Input> values;
    const Bindings* outer = nullptr;
    const Bindings* written_in = nullptr;  ///< Where a "$name" among the values is looked up.
  };

  LayerFields(Input entry, std::string name, const Bindings* bindings)
      : entry_(std::move(entry)), name_(std::move(name)), bindings_(bindings) {}

  [[nodiscard]] std::optional<Input> find(std::string_view key) const;
  [[nodiscard]] Input at(std::string_view key) const;
  [[nodiscard]] Count count_or(std::string_view key, Count fallback, Count least = 1) const;
  [[nodiscard]] bool flag_or(std::string_view key, bool fallback) const;
  /// Names the layer, as well as its place in the file.
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  Input entry_;
  std::string name_;
  const Bindings* bindings_;
};

inline constexpr Count kLongestAxis = 1'000'000'000;

const Operator& find_operator(const Input& name);

/// The layer that `fields` describe, on these inputs.
Operation infer_operation(const Operator& op, const LayerFields& fields, std::span<const TensorShape> inputs);

}  // namespace epochcast::models
