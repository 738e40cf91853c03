#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/input/input.hpp"
#include "models/layers/network.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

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
inline constexpr std::size_t kMostTensorAxes = 8;

TensorShape parse_tensor_shape(const Input& list);

/// An operator, and how a workload's file states it.
struct OperatorFormat : Operator {
  /// Reads the operator's keys, and works out the output and parameters.
  void (*infer)(const LayerFields& fields, std::span<const TensorShape> inputs, Operation& operation);
  std::vector<std::string_view> keys;
};

std::span<const OperatorFormat> operator_formats();
const OperatorFormat& format_of(const Operator& op);
const OperatorFormat& find_operator(const Input& name);

/// The layer that `fields` describe, on these inputs.
Operation infer_operation(const OperatorFormat& op, const LayerFields& fields, std::span<const TensorShape> inputs);

}  // namespace epochcast::studies
