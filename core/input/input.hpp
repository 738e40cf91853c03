#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/count.hpp"
#include "core/errors.hpp"
#include "core/json.hpp"
#include "core/quantity.hpp"

namespace epochcast::core {

/// Whether a number may be zero. None may be negative, unless it is `kAny`.
enum class Sign { kPositive, kNotNegative, kAny };

/// A JSON value that knows where it came from, so that every refusal reads `file: field: cause`.
///
/// Files, catalog entries, `--set`, Python dicts and table rows all arrive as one of these. Numbers and flags may be
/// spelled as text, as they are in a CSV cell. A null member counts as left out. Copies are cheap and share the value.
class Input {
 public:
  /// An empty object.
  Input();
  /// `origin` names the source in messages ("a.json", "b.csv: line 4"); relative paths inside start at `directory`.
  Input(Json value, std::string origin, std::string directory = "");
  /// Strict JSON: no repeated key, and at most 64 levels.
  static Input parse(std::string_view text, std::string origin, std::string directory = "");

  /// This object with the members of `overrides` merged in, objects recursively. Each field remembers its own origin.
  [[nodiscard]] Input merged(const Input& overrides) const;
  /// This object with one field, at a dotted path, replaced. A number in the path indexes a list.
  [[nodiscard]] Input with(std::string_view path, const Json& value, std::string origin) const;

  [[nodiscard]] const Json& json() const { return *value_; }
  [[nodiscard]] bool is_object() const;
  [[nodiscard]] bool is_list() const;
  [[nodiscard]] bool is_text() const;

  /// Refuses a member that is not among `keys`, naming the nearest that is.
  void allow(std::span<const std::string_view> keys) const;
  void allow(std::initializer_list<std::string_view> keys) const { allow(std::span(keys.begin(), keys.size())); }
  [[nodiscard]] bool has(std::string_view key) const;
  [[nodiscard]] std::optional<Input> find(std::string_view key) const;
  /// A member that must be there.
  [[nodiscard]] Input at(std::string_view key) const;
  [[nodiscard]] std::vector<std::pair<std::string, Input>> members() const;
  [[nodiscard]] std::vector<Input> items() const;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] double number(Sign sign = Sign::kPositive) const;
  [[nodiscard]] Count count(Count least = 1, Count most = kLargestCount) const;
  template <class Q>
  [[nodiscard]] Q quantity(Sign sign = Sign::kPositive) const {
    return Q(amount(Q::dimension, sign));
  }
  /// The index of this text among `names`.
  [[nodiscard]] std::size_t choice(std::span<const std::string_view> names) const;
  [[nodiscard]] std::size_t choice(std::initializer_list<std::string_view> names) const {
    return choice(std::span(names.begin(), names.size()));
  }
  /// This text as a path, relative to the file that states it.
  [[nodiscard]] std::string path() const;
  [[nodiscard]] const std::string& directory() const;

  /// A member's value, or `fallback` where it is left out.
  [[nodiscard]] std::string text_or(std::string_view key, std::string_view fallback) const;
  [[nodiscard]] bool flag_or(std::string_view key, bool fallback) const;
  [[nodiscard]] double number_or(std::string_view key, double fallback, Sign sign = Sign::kPositive) const;
  [[nodiscard]] Count count_or(std::string_view key, Count fallback, Count least = 1, Count most = kLargestCount) const;
  template <class Q>
  [[nodiscard]] Q quantity_or(std::string_view key, Q fallback, Sign sign = Sign::kPositive) const {
    const std::optional<Input> member = find(key);
    return member ? member->quantity<Q>(sign) : fallback;
  }

  /// The sources that were merged into this value's document. Each file, `extends` and override is one.
  [[nodiscard]] std::size_t layer_count() const;
  /// The last of them that states this value, counted from 0.
  [[nodiscard]] std::size_t stating_layer() const;
  /// The field at a dotted path from here, as it stood before any layer after `layer` changed it.
  [[nodiscard]] std::optional<Input> as_of(std::string_view path, std::size_t layer) const;

  /// "a.json: network.latency"
  [[nodiscard]] std::string where() const;
  [[noreturn]] void fail(std::string_view cause) const;
  /// Blames a member, whether or not it is there.
  [[noreturn]] void fail(std::string_view key, std::string_view cause) const;

 private:
  struct Layer;
  struct Document;

  explicit Input(Document document);
  [[nodiscard]] Input child(const Json& value, std::string_view key) const;
  [[nodiscard]] const Layer& layer() const;
  [[nodiscard]] std::vector<Layer> own_layers() const;
  [[nodiscard]] double amount(Dimension dimension, Sign sign) const;
  [[nodiscard]] double signed_as(double number, Sign sign) const;

  std::shared_ptr<const Document> document_;
  const Json* value_;
  std::string path_;  ///< Dotted, from the document's root.
};

}  // namespace epochcast::core
