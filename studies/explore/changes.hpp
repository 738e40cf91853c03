#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "core/input/input.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// "200 Gbit/s" as 200 and "Gbit/s". A bare number has no unit.
struct Spelled {
  double number;
  std::string unit;

  static std::optional<Spelled> parse(std::string_view text);
  /// Twelve digits, so that 0.1 + 0.2 reads as 0.3.
  [[nodiscard]] std::string text() const;
};

/// A quantity of any dimension in base units, with the ending that its key has in a result.
struct BaseAmount {
  double amount;
  std::string_view suffix;  ///< "_bytes_per_s"; empty for a bare number.

  static std::optional<BaseAmount> parse(std::string_view text);
};

/// What the scenario, or the platform, device or workload that it names, states at a dotted path.
std::optional<Json> stated_value(const Input& scenario, std::string_view path);

/// A number, a quantity or an object of them, times `factor`.
std::optional<Json> scaled_value(const Json& value, double factor);

/// Sets a field as `--set` does, and returns the value taken. "x2" stands for twice the stated value.
Json change(Input& scenario, std::string_view path, const Json& value, const std::string& origin);

/// Throws if `error` is about an unknown key. A key that is right, but under another parent, is pointed out.
void refuse_mistyped_path(const std::string& error, const Input& scenario);

}  // namespace epochcast::studies
