#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace epochcast::core {

/// SplitMix64 (Steele, Lea and Flood, 2014). It is eight bytes, so every worker can have a stream of its own, and two
/// runs that differ in a setting then share their luck. With Boost.Random's draws, one seed gives one result
/// everywhere.
class Generator {
 public:
  using result_type = std::uint64_t;

  Generator(std::uint64_t seed, std::uint64_t stream) : state_(mixed(mixed(seed) + stream)) {}
  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return ~result_type{0}; }
  result_type operator()() { return mixed(state_ += 0x9e3779b97f4a7c15U); }

 private:
  static constexpr result_type mixed(result_type x) {
    x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31U);
  }

  result_type state_;
};

inline constexpr std::array<std::string_view, 5> kDistributionNames{"constant", "exponential", "lognormal", "gamma",
                                                                    "empirical"};

/// A random factor of mean 1 that is never negative: fixed + (1 - fixed) x X, where X has mean 1 and the law `kind`.
struct Distribution {
  enum class Kind { kConstant, kExponential, kLognormal, kGamma, kEmpirical };

  Kind kind = Kind::kConstant;
  double cv = 0;                ///< Of X, for the lognormal and the gamma.
  double fixed = 0;             ///< From 0 to 1.
  std::vector<double> samples;  ///< Of X, for the empirical law: sorted, with mean 1.

  /// Draws from `values`, scaled to a mean of 1.
  static Distribution empirical(std::vector<double> values);
  /// The lognormal whose whole factor, the fixed share included, has the standard deviation `sd`.
  static Distribution shifted_lognormal(double sd, double fixed);

  [[nodiscard]] bool is_constant() const;
  [[nodiscard]] double sd() const;
  /// P(factor > x).
  [[nodiscard]] double survival(double x) const;
  /// The least x whose survival is at most `probability`, which lies strictly between 0 and 1.
  [[nodiscard]] double exceeded_with(double probability) const;
  [[nodiscard]] double draw(Generator& generator) const;
  /// What is left, at a random moment, of a long run of such times back to back. Its density is survival(x).
  [[nodiscard]] double draw_remainder(Generator& generator) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(kind, cv, fixed, samples);
  }
};

}  // namespace epochcast::core
