#include "core/distributions/distribution.hpp"

#include <algorithm>
#include <boost/math/distributions/gamma.hpp>
#include <boost/math/distributions/lognormal.hpp>
#include <boost/random/gamma_distribution.hpp>
#include <boost/random/lognormal_distribution.hpp>
#include <boost/random/uniform_01.hpp>
#include <boost/random/uniform_int_distribution.hpp>
#include <cmath>
#include <numeric>

namespace epochcast::core {
namespace {

using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
using GammaLaw = boost::math::gamma_distribution<double, InDoubles>;
using LognormalLaw = boost::math::lognormal_distribution<double, InDoubles>;

/// Below this cv the incomplete gamma function is slow to sum, and a lognormal is the same bell to within cv^2.
constexpr double kNarrowestGamma = 1e-3;

bool is_gamma(const Distribution& law) {
  return law.kind == Distribution::Kind::kExponential ||
         (law.kind == Distribution::Kind::kGamma && law.cv >= kNarrowestGamma);
}

GammaLaw gamma_law(const Distribution& law) {
  const double variance = law.kind == Distribution::Kind::kExponential ? 1 : law.cv * law.cv;
  return GammaLaw(1 / variance, variance);
}

LognormalLaw lognormal_law(const Distribution& law) {
  const double variance = std::log1p(law.cv * law.cv);
  return LognormalLaw(-variance / 2, std::sqrt(variance));
}

/// A draw of X, or of the law whose density is x times that of X, which is the one that a random moment falls in.
double draw_varying(const Distribution& law, Generator& generator, bool length_biased) {
  if (law.kind == Distribution::Kind::kEmpirical) {
    boost::random::uniform_int_distribution<std::size_t> index(0, law.samples.size() - 1);
    double x = law.samples[index(generator)];
    while (length_biased && boost::random::uniform_01<>()(generator) * law.samples.back() > x) {
      x = law.samples[index(generator)];
    }
    return x;
  }
  if (is_gamma(law)) {
    const GammaLaw gamma = gamma_law(law);
    return boost::random::gamma_distribution<>(gamma.shape() + (length_biased ? 1 : 0), gamma.scale())(generator);
  }
  const LognormalLaw lognormal = lognormal_law(law);
  const double location = length_biased ? -lognormal.location() : lognormal.location();
  return boost::random::lognormal_distribution<>(location, lognormal.scale())(generator);
}

}  // namespace

Distribution Distribution::empirical(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / values.size();
  for (double& value : values) value /= mean;
  return {.kind = Kind::kEmpirical, .samples = std::move(values)};
}

Distribution Distribution::shifted_lognormal(double sd, double fixed) {
  return {.kind = Kind::kLognormal, .cv = fixed < 1 ? sd / (1 - fixed) : 0, .fixed = fixed};
}

double Distribution::sd() const {
  if (is_constant()) return 0;
  if (kind != Kind::kEmpirical) return (1 - fixed) * (kind == Kind::kExponential ? 1 : cv);
  const double squares = std::inner_product(samples.begin(), samples.end(), samples.begin(), 0.0);
  return (1 - fixed) * std::sqrt(std::max(0.0, squares / samples.size() - 1));
}

bool Distribution::is_constant() const {
  constexpr double kNoSpread = 1e-9;
  const bool by_cv = kind == Kind::kLognormal || kind == Kind::kGamma;
  return kind == Kind::kConstant || fixed >= 1 - kNoSpread || (by_cv && cv < kNoSpread);
}

double Distribution::survival(double x) const {
  if (is_constant()) return x < 1 ? 1 : 0;
  const double varying = (x - fixed) / (1 - fixed);
  if (kind == Kind::kEmpirical) {
    return static_cast<double>(samples.end() - std::upper_bound(samples.begin(), samples.end(), varying)) /
           samples.size();
  }
  if (varying <= 0) return 1;
  return is_gamma(*this) ? cdf(complement(gamma_law(*this), varying)) : cdf(complement(lognormal_law(*this), varying));
}

double Distribution::exceeded_with(double probability) const {
  if (is_constant()) return 1;
  const double varying = kind == Kind::kEmpirical
                             ? samples[samples.size() - 1 - static_cast<std::size_t>(probability * samples.size())]
                         : is_gamma(*this) ? quantile(complement(gamma_law(*this), probability))
                                           : quantile(complement(lognormal_law(*this), probability));
  return fixed + (1 - fixed) * varying;
}

double Distribution::draw(Generator& generator) const {
  return is_constant() ? 1 : fixed + (1 - fixed) * draw_varying(*this, generator, false);
}

double Distribution::draw_remainder(Generator& generator) const {
  boost::random::uniform_01<> uniform;
  const double left = uniform(generator);
  if (is_constant()) return left;
  // Weighting fixed + (1 - fixed) x X by its length mixes the plain and the weighted X in those same shares.
  const bool length_biased = uniform(generator) >= fixed;
  return left * (fixed + (1 - fixed) * draw_varying(*this, generator, length_biased));
}

}  // namespace epochcast::core
