#pragma once

#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/input/input.hpp"

namespace epochcast::core {

/// The types of a table of fields. Each has its JSON Schema, and those with `read` also parse and check a value.
struct ValueType {
  /// As JSON text. A `$ref` of "@name" stands for the section of that name.
  std::string schema;
};

struct TextType : ValueType {
  TextType();
  [[nodiscard]] static std::string read(const Input& value) { return value.text(); }
};

struct FlagType : ValueType {
  FlagType();
  [[nodiscard]] static bool read(const Input& value) { return value.flag(); }
};

struct CountType : ValueType {
  explicit CountType(Count least = 1, Count most = kLargestCount);
  [[nodiscard]] Count read(const Input& value) const { return value.count(least, most); }

  Count least, most;
};

struct NumberType : ValueType {
  struct Ceiling {
    double value = std::numeric_limits<double>::infinity();
    bool exclusive = false;
    std::string_view refusal;  ///< The cause that a number past it is refused with.
  };

  explicit NumberType(Sign sign = Sign::kPositive) : NumberType(sign, Ceiling()) {}
  NumberType(Sign sign, Ceiling ceiling);
  [[nodiscard]] double read(const Input& value) const;

  Sign sign;
  Ceiling ceiling;
};

std::string quantity_schema(Dimension dimension);

template <class Q>
struct QuantityType : ValueType {
  explicit QuantityType(Sign sign = Sign::kPositive) : ValueType{quantity_schema(Q::dimension)}, sign(sign) {}
  [[nodiscard]] Q read(const Input& value) const { return value.quantity<Q>(sign); }

  Sign sign;
};

/// One of some names, whose text must outlive it. It is stored as the name, or else by its index: in an enum, or of two
/// names in a bool.
struct ChoiceType : ValueType {
  explicit ChoiceType(std::span<const std::string_view> names);
  ChoiceType(std::initializer_list<std::string_view> names) : ChoiceType(std::span(names.begin(), names.size())) {}
  [[nodiscard]] std::size_t read(const Input& value) const { return value.choice(names); }

  std::vector<std::string_view> names;
};

/// Anything at all.
ValueType any_type();
/// An object with the fields of the section of that name.
ValueType section_type(std::string_view name);
/// The same, or the catalog name or path of one.
ValueType reference_type(std::string_view name);
ValueType list_type(const ValueType& item, std::size_t fewest = 0,
                    std::size_t most = std::numeric_limits<std::size_t>::max());
/// `text` where the value is a string, and `other` where it is not.
ValueType text_or_type(const ValueType& text, const ValueType& other);

}  // namespace epochcast::core
