#pragma once

#include <compare>
#include <concepts>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "core/traced.hpp"

namespace epochcast::core {

/// Powers of seconds, bytes, floating-point operations and joules.
struct Dimension {
  int seconds = 0, bytes = 0, flops = 0, joules = 0;

  [[nodiscard]] constexpr Dimension times(Dimension other, int power) const {
    return {seconds + power * other.seconds, bytes + power * other.bytes, flops + power * other.flops,
            joules + power * other.joules};
  }
  constexpr bool operator==(const Dimension&) const = default;
};

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::same_as<T, Traced>;

/// A number in SI base units whose dimension is checked at compile time. `Rep` is double, or Traced once fitted
/// parameters have entered it.
template <Dimension D, class Rep = double>
class Quantity {
 public:
  static constexpr Dimension dimension = D;

  constexpr Quantity() = default;
  constexpr explicit Quantity(Rep amount) : amount_(std::move(amount)) {}
  template <std::same_as<double> Plain>
  Quantity(const Quantity<D, Plain>& plain) : amount_(plain.amount()) {}

  [[nodiscard]] constexpr const Rep& amount() const { return amount_; }
  [[nodiscard]] double value() const { return value_of(amount_); }
  /// The same without slopes.
  [[nodiscard]] Quantity<D> plain() const { return Quantity<D>(value()); }

  template <class Other>
  Quantity& operator+=(const Quantity<D, Other>& other) {
    amount_ += other.amount();
    return *this;
  }
  template <class Archive>
  void serialize(Archive& archive) {
    archive(amount_);
  }

 private:
  Rep amount_{};
};

/// A quantity of dimension D, or the bare number where everything cancels.
template <Dimension D, class Rep>
constexpr auto make_quantity(Rep amount) {
  if constexpr (D == Dimension{}) {
    return amount;
  } else {
    return Quantity<D, Rep>(std::move(amount));
  }
}

template <Dimension D, class A, class B>
constexpr auto operator+(const Quantity<D, A>& a, const Quantity<D, B>& b) {
  return make_quantity<D>(a.amount() + b.amount());
}
template <Dimension D, class A, class B>
constexpr auto operator-(const Quantity<D, A>& a, const Quantity<D, B>& b) {
  return make_quantity<D>(a.amount() - b.amount());
}
template <Dimension D, Dimension E, class A, class B>
constexpr auto operator*(const Quantity<D, A>& a, const Quantity<E, B>& b) {
  return make_quantity<D.times(E, 1)>(a.amount() * b.amount());
}
template <Dimension D, Dimension E, class A, class B>
constexpr auto operator/(const Quantity<D, A>& a, const Quantity<E, B>& b) {
  return make_quantity<D.times(E, -1)>(a.amount() / b.amount());
}
template <Dimension D, class A, Scalar S>
constexpr auto operator*(const Quantity<D, A>& a, const S& factor) {
  return make_quantity<D>(a.amount() * factor);
}
template <Dimension D, class A, Scalar S>
constexpr auto operator*(const S& factor, const Quantity<D, A>& a) {
  return a * factor;
}
template <Dimension D, class A, Scalar S>
constexpr auto operator/(const Quantity<D, A>& a, const S& divisor) {
  return make_quantity<D>(a.amount() / divisor);
}
template <Dimension D, class A, Scalar S>
constexpr auto operator/(const S& count, const Quantity<D, A>& a) {
  return make_quantity<Dimension{}.times(D, -1)>(count / a.amount());
}
template <Dimension D, class A, class B>
std::partial_ordering operator<=>(const Quantity<D, A>& a, const Quantity<D, B>& b) {
  return a.value() <=> b.value();
}
template <Dimension D, class A, class B>
bool operator==(const Quantity<D, A>& a, const Quantity<D, B>& b) {
  return a.value() == b.value();
}

using Seconds = Quantity<Dimension{1, 0, 0, 0}>;
using Bytes = Quantity<Dimension{0, 1, 0, 0}>;
using Flops = Quantity<Dimension{0, 0, 1, 0}>;  ///< A count of operations.
using Joules = Quantity<Dimension{0, 0, 0, 1}>;
using Bandwidth = Quantity<Dimension{-1, 1, 0, 0}>;
using FlopRate = Quantity<Dimension{-1, 0, 1, 0}>;
using Watts = Quantity<Dimension{-1, 0, 0, 1}>;
using Frequency = Quantity<Dimension{-1, 0, 0, 0}>;

/// Seconds, Bytes and Bandwidth that carry slopes.
using Duration = Quantity<Seconds::dimension, Traced>;
using Volume = Quantity<Bytes::dimension, Traced>;
using Rate = Quantity<Bandwidth::dimension, Traced>;

/// A link that a platform does not state is no limit.
inline constexpr Bandwidth kUnlimited{std::numeric_limits<double>::infinity()};

/// "200 Gbit/s", "1 GiB" or "1.5 us" in base units. Throws InputError with the cause; the caller adds the place.
double parse_amount(std::string_view text, Dimension dimension);
/// Three or four digits and a unit that suits the size: "42.9 ms", "2.41 h", "25 GB/s".
std::string format_amount(double amount, Dimension dimension);

template <class Q>
Q parse_quantity(std::string_view text) {
  return Q(parse_amount(text, Q::dimension));
}
template <Dimension D, class Rep>
std::string to_text(const Quantity<D, Rep>& quantity) {
  return format_amount(quantity.value(), D);
}

}  // namespace epochcast::core
