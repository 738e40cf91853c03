#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "core/json.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// A row's member, by its key or by a dotted path: "minibatch.mean", "intervals.cost.1". Null if there is none.
const Json* field_of(const Json& row, std::string_view field);

/// A test of one field of a row: `time_to_train_s<=5min`, `staging=ram`, `minibatch.mean=138+-25%`.
class Condition {
 public:
  explicit Condition(std::string text);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const std::string& field() const { return field_; }
  [[nodiscard]] bool holds(const Json& value) const;
  /// Whether it can hold for some value at or above, or at or below, this one.
  [[nodiscard]] bool may_hold_above(double least) const { return negated_ || least <= high_; }
  [[nodiscard]] bool may_hold_below(double most) const { return negated_ || most >= low_; }
  /// How far a number is from passing.
  [[nodiscard]] double shortfall(double value) const;

 private:
  [[noreturn]] void fail(std::string_view cause) const;
  [[nodiscard]] double amount(std::string_view text) const;

  std::string text_, field_;
  std::string word_;  ///< What a field of text is compared with.
  double low_, high_;
  bool negated_ = false;
};

}  // namespace epochcast::studies
