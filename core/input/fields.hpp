#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/input/value_types.hpp"

namespace epochcast::core {

/// Whether a field must be stated, once every `extends` is merged in.
enum class Presence { kOptional, kNeeded };

/// What a row of a table of fields says about a key, whatever it is stored in.
struct FieldInfo {
  std::string_view key;
  ValueType type;
  std::string_view meaning;
  Presence presence = Presence::kOptional;
};

/// The keys of one kind of object. Refusals of unknown keys and the JSON Schemas are made from it.
class SectionInfo {
 public:
  /// The fields of `parts` belong to the same object, and come first.
  SectionInfo(std::string_view name, std::vector<FieldInfo> fields, const std::vector<SectionInfo>& parts = {});

  [[nodiscard]] std::string_view name() const { return name_; }
  [[nodiscard]] const std::vector<FieldInfo>& fields() const { return fields_; }
  [[nodiscard]] std::span<const std::string_view> keys() const { return keys_; }
  /// Refuses a member that is not a field.
  void allow(const Input& object) const { object.allow(keys_); }

 private:
  std::string_view name_;
  std::vector<FieldInfo> fields_;
  std::vector<std::string_view> keys_;
};

/// `schema`, `extends` and `description`, which every file of this kind may have.
SectionInfo file_fields(std::string_view kind);

/// Appends a value to a cache key. Values of one type append equal text only if they are equal.
void append_to_key(std::string& key, Count value);
void append_to_key(std::string& key, const std::string& value);
template <class Item>
void append_to_key(std::string& key, const std::vector<Item>& values) {
  append_to_key(key, static_cast<Count>(values.size()));
  for (const Item value : values) append_to_key(key, value);
}

/// A row of a table of fields, for an object that is parsed into a `Target`.
///
/// `Path` is one or more pointers to members, which lead from the target to where the value is kept.
template <class Target>
struct Field {
  using Reader = std::function<void(const Input& value, Target& target)>;

  FieldInfo info;
  Reader read;
  /// Null unless the field decides routes.
  void (*append_route)(const Target& target, std::string& key) = nullptr;

  /// A value that its type parses and checks.
  template <auto... Path, class Type>
  static Field stored(std::string_view key, const Type& type, std::string_view meaning) {
    return {{key, {type.schema}, meaning},
            [type](const Input& value, Target& target) { store(type, value, (target.*....*Path)); }};
  }
  /// A value with a parser of its own. Its type only describes it.
  static Field parsed(std::string_view key, ValueType type, std::string_view meaning, Reader read) {
    return {{key, std::move(type), meaning}, std::move(read)};
  }
  /// A label that nothing reads, or a value that is read later because what it means depends on other fields.
  static Field declared(std::string_view key, ValueType type, std::string_view meaning) {
    return {{key, std::move(type), meaning}};
  }

  [[nodiscard]] Field needed() && {
    info.presence = Presence::kNeeded;
    return std::move(*this);
  }
  /// Marks a field that decides which links a message crosses, and not only how fast they are.
  template <auto... Path>
  [[nodiscard]] Field decides_routes() && {
    append_route = [](const Target& target, std::string& key) { append_to_key(key, (target.*....*Path)); };
    return std::move(*this);
  }
  /// Both stored() and decides_routes().
  template <auto... Path, class Type>
  static Field routing(std::string_view key, const Type& type, std::string_view meaning) {
    return stored<Path...>(key, type, meaning).template decides_routes<Path...>();
  }

 private:
  template <class Type, class Member>
  static void store(const Type& type, const Input& value, Member& member) {
    if constexpr (!std::is_same_v<Type, ChoiceType>) {
      static_assert(std::is_same_v<Member, decltype(type.read(value))>, "the member is not of the field's type");
      member = type.read(value);
    } else if constexpr (std::is_same_v<Member, std::string>) {
      member = type.names[type.read(value)];
    } else {
      member = static_cast<Member>(type.read(value));
    }
  }
  template <class Type, class Member>
  static void store(const Type& type, const Input& value, std::optional<Member>& member) {
    store(type, value, member.emplace());
  }
};

/// A table of fields. A new key is one row, from which follow its parsing, its bounds, the keys that are allowed, its
/// JSON Schema and, if it decides routes, the keys of the caches. A field that is left out keeps the target's value.
template <class Target>
class Section : public SectionInfo {
 public:
  /// `parts` add keys to the same object, which other tables read.
  Section(std::string_view name, std::vector<Field<Target>> rows, const std::vector<SectionInfo>& parts = {})
      : SectionInfo(name, infos_of(rows), parts), rows_(std::move(rows)) {}

  /// Reads this table's own rows, in order, and ignores other keys.
  void read(const Input& object, Target& target) const {
    for (const Field<Target>& row : rows_) {
      if (row.info.presence == Presence::kNeeded && !object.has(row.info.key)) object.fail(row.info.key, "is missing");
      if (!row.read) continue;
      if (const std::optional<Input> value = object.find(row.info.key)) row.read(*value, target);
    }
  }
  /// Refuses unknown keys, and reads the rest over `defaults`.
  [[nodiscard]] Target parse(const Input& object, Target defaults = {}) const {
    allow(object);
    read(object, defaults);
    return defaults;
  }
  /// Appends the target's present value of each of this table's own rows that decides routes.
  void append_routes(const Target& target, std::string& key) const {
    for (const Field<Target>& row : rows_) {
      if (row.append_route != nullptr) row.append_route(target, key);
    }
  }

 private:
  static std::vector<FieldInfo> infos_of(const std::vector<Field<Target>>& rows) {
    std::vector<FieldInfo> infos;
    infos.reserve(rows.size());
    for (const Field<Target>& row : rows) infos.push_back(row.info);
    return infos;
  }

  std::vector<Field<Target>> rows_;
};

}  // namespace epochcast::core
