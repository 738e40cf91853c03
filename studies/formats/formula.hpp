#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/input/input.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

inline constexpr std::size_t kMostConstants = 256;

/// A number in base units, whose dimension is known only once it has been read.
struct Amount {
  double value = 0;
  Dimension dimension;
};

/// Works out a program's sizes, such as "8 B * ceil(keys / devices)".
///
/// A formula has numbers with or without units, names, + - * / ^, brackets, and sqrt, log2, ceil, floor, min and max.
/// Units are checked, so a size that comes out as a time is refused.
class Formulas {
 public:
  using Names = std::map<std::string, Amount, std::less<>>;

  /// `constants` maps further names to formulas, which may use each other in any order. All are worked out here.
  Formulas(Names given, const Input& constants);

  /// Not negative.
  template <class Q>
  [[nodiscard]] Q quantity(const Input& formula) const {
    return Q(checked(formula, Q::dimension));
  }
  /// A member's value, or zero where it is left out.
  template <class Q>
  [[nodiscard]] Q quantity_or_zero(const Input& object, std::string_view key) const {
    const std::optional<Input> member = object.find(key);
    return member ? quantity<Q>(*member) : Q();
  }
  [[nodiscard]] double number(const Input& formula) const { return checked(formula, {}); }
  [[nodiscard]] Count count(const Input& formula, Count least, Count most) const;
  [[nodiscard]] Count count_or(const Input& object, std::string_view key, Count fallback, Count least,
                               Count most) const;

 private:
  [[nodiscard]] double checked(const Input& formula, Dimension wanted) const;

  Names names_;
};

}  // namespace epochcast::studies
