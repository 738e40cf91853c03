#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "core/input/input.hpp"
#include "core/traced.hpp"

namespace epochcast::core {

struct Posterior;

/// Fitted parameters with their uncertainty, one posterior for each domain (`layers`, `collectives`, `runs`...).
///
/// A model asks for a parameter by name and states its prior there. One that was never fitted has the value 0 and its
/// prior spread, so a new device, machine or stack widens an interval by itself. Relatives share by adding effects:
///
///     5 us * exp(effect("collectives.nccl.launch", 1.0) + effect("collectives.nccl.alps.launch", 0.3))
///
/// A name always has the same prior. Copies are cheap.
class Calibration {
 public:
  /// Priors alone.
  Calibration();
  /// The calibration that ships in the catalog. A domain is parsed on first use.
  static Calibration shipped();
  static Calibration from_json(const Input& file);
  [[nodiscard]] Json to_json() const;

  /// The parameter's value, with a slope of 1 by itself.
  [[nodiscard]] Traced effect(std::string_view name, double prior_sd) const;
  /// exp(effect): a factor whose prior median is 1.
  [[nodiscard]] Traced factor(std::string_view name, double prior_sd) const { return exp(effect(name, prior_sd)); }
  /// Whether any measurement has touched the parameter.
  [[nodiscard]] bool knows(std::string_view name) const;

  /// The variance of `x` that comes from this domain's parameters, fitted or not.
  [[nodiscard]] double variance(const Traced& x, std::string_view domain) const;
  /// The spread of log(measured / predicted) in a field that the parameters leave unexplained on rows held out.
  [[nodiscard]] double residual_sd(std::string_view domain, std::string_view field, double fallback) const;

  /// A copy whose effects carry slopes in this domain alone, or in none if it is empty. Slopes cost time.
  [[nodiscard]] Calibration tracing(std::string_view domain) const;
  [[nodiscard]] bool traces(std::string_view domain) const;

  /// "shipped", "priors" or the file's path, as results name it.
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Empty for a domain that was never fitted.
  [[nodiscard]] const Posterior& posterior(std::string_view domain) const;
  [[nodiscard]] Calibration with(std::string_view domain, Posterior posterior) const;

 private:
  struct Slot;

  std::string name_;
  std::map<std::string, std::shared_ptr<Slot>, std::less<>> domains_;
  bool traces_all_ = true;
  std::string traced_domain_;
};

}  // namespace epochcast::core
