#include "core/input/value_types.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cmath>
#include <stdexcept>
#include <utility>

namespace epochcast::core {
namespace {

std::string common_schema(std::string_view name) {
  return fmt::format(R"({{"$ref": "common.schema.json#/$defs/{}"}})", name);
}

std::string number_schema(Sign sign, const NumberType::Ceiling& ceiling) {
  std::string schema = sign == Sign::kAny ? R"({"type": ["number", "null"]})"
                                          : common_schema(sign == Sign::kPositive ? "positive" : "not_negative");
  if (std::isfinite(ceiling.value)) {
    schema.insert(schema.size() - 1,
                  fmt::format(R"(, "{}": {})", ceiling.exclusive ? "exclusiveMaximum" : "maximum", ceiling.value));
  }
  return schema;
}

}  // namespace

TextType::TextType() : ValueType{common_schema("text")} {}

FlagType::FlagType() : ValueType{common_schema("flag")} {}

CountType::CountType(Count least, Count most)
    : ValueType{fmt::format(R"({{"type": ["integer", "null"], "minimum": {}, "maximum": {}}})", least, most)},
      least(least),
      most(most) {}

NumberType::NumberType(Sign sign, Ceiling ceiling)
    : ValueType{number_schema(sign, ceiling)}, sign(sign), ceiling(ceiling) {}

double NumberType::read(const Input& value) const {
  const double number = value.number(sign);
  if (ceiling.exclusive ? number >= ceiling.value : number > ceiling.value) value.fail(ceiling.refusal);
  return number;
}

std::string quantity_schema(Dimension dimension) {
  constexpr auto kNames = std::to_array<std::pair<Dimension, std::string_view>>({{Seconds::dimension, "time"},
                                                                                 {Bytes::dimension, "size"},
                                                                                 {Bandwidth::dimension, "bandwidth"},
                                                                                 {Flops::dimension, "flops"},
                                                                                 {FlopRate::dimension, "flop_rate"},
                                                                                 {Watts::dimension, "power"},
                                                                                 {Frequency::dimension, "frequency"}});
  for (const auto& [known, name] : kNames) {
    if (known == dimension) return common_schema(name);
  }
  throw std::logic_error("common.schema.json has no pattern for a field's dimension");
}

ChoiceType::ChoiceType(std::span<const std::string_view> names)
    : ValueType{fmt::format(R"({{"enum": ["{}", null]}})", fmt::join(names, R"(", ")"))},
      names(names.begin(), names.end()) {}

ValueType any_type() { return {"{}"}; }

ValueType section_type(std::string_view name) { return {fmt::format(R"({{"$ref": "@{}"}})", name)}; }

ValueType reference_type(std::string_view name) {
  return {fmt::format(R"({{"if": {{"type": "string"}}, "else": {}}})", section_type(name).schema)};
}

ValueType list_type(const ValueType& item, std::size_t fewest, std::size_t most) {
  std::string schema = R"({"type": ["array", "null"], "items": )" + item.schema;
  if (fewest > 0) schema += fmt::format(R"(, "minItems": {})", fewest);
  if (most < std::numeric_limits<std::size_t>::max()) schema += fmt::format(R"(, "maxItems": {})", most);
  return {schema + "}"};
}

ValueType text_or_type(const ValueType& text, const ValueType& other) {
  return {fmt::format(R"({{"if": {{"type": "string"}}, "then": {}, "else": {}}})", text.schema, other.schema)};
}

}  // namespace epochcast::core
