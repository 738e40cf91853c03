#include "studies/explore/axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/input/strict_json.hpp"
#include "core/input/text.hpp"
#include "studies/explore/changes.hpp"

namespace epochcast::studies {
namespace {

class AxisReader {
 public:
  AxisReader(std::string path, std::size_t room)
      : axis_{std::move(path)}, origin_("--vary: " + axis_.path), room_(room) {}

  Axis read(const Json& values) && {
    if (values.is_string()) {
      const auto& text = values.get_ref<const std::string&>();
      for (const std::string_view item : split_items(text)) {
        if (item.empty()) fail(fmt::format("{} has an empty value", quoted(text)));
        if (!add_range(item)) add(item_value(item, origin_));
      }
    } else {
      for (const Json& value : values.is_array() ? values : Json::array({values})) add(value);
    }
    if (axis_.values.empty()) fail("has no values");
    return std::move(axis_);
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const { throw InputError(fmt::format("{}: {}", origin_, cause)); }

  void make_room(double count) const {
    if (static_cast<double>(axis_.values.size()) + count <= static_cast<double>(room_)) return;
    fail(fmt::format("takes the sweep past the limit of {} points; use coarser steps, or several sweeps",
                     kMostSweepPoints));
  }

  void add(Json value) {
    make_room(1);
    axis_.values.push_back(std::move(value));
  }

  /// The number that `text` is in the unit of `first`.
  [[nodiscard]] double in_unit_of(const Spelled& first, std::string_view text) const {
    if (const auto spelled = Spelled::parse(text); spelled && spelled->unit == first.unit) return spelled->number;
    const std::optional<BaseAmount> unit = BaseAmount::parse(Spelled{1, first.unit}.text());
    const std::optional<BaseAmount> amount = BaseAmount::parse(text);
    if (!unit || !amount || unit->suffix != amount->suffix) {
      fail(fmt::format("{} is not of one kind with {}", quoted(text), quoted(first.text())));
    }
    return amount->amount / unit->amount;
  }

  bool add_range(std::string_view item) {
    const std::size_t dots = item.find("..");
    const std::string_view prefix = item.starts_with('x') ? "x" : "";
    const auto first = dots == std::string_view::npos
                           ? std::nullopt
                           : Spelled::parse(item.substr(prefix.size(), dots - prefix.size()));
    if (!first || first->unit.ends_with('/')) return false;
    const std::size_t colon = std::min(item.find(':', dots), item.size());
    std::string_view end = trim(item.substr(dots + 2, colon - dots - 2));
    if (end.starts_with(prefix)) end.remove_prefix(prefix.size());
    const double last = in_unit_of(*first, end);
    if (last < first->number) fail(fmt::format("{} runs backwards", quoted(item)));
    const std::string_view step = colon < item.size() ? trim(item.substr(colon + 1)) : first->unit.empty() ? "+1" : "";
    for (const double number : numbers(*first, last, step, item))
      add(fmt::format("{}{}", prefix, Spelled{number, first->unit}.text()));
    return true;
  }

  [[nodiscard]] std::vector<double> numbers(const Spelled& first, double last, std::string_view step,
                                            std::string_view item) const {
    const char kind = step.empty() ? ' ' : step.front();
    const double given = parse_number(step.substr(step.empty() ? 0 : 1)).value_or(0);
    const bool geometric = kind == 'x' && given > 1 && first.number > 0;
    const bool counted = kind == 'n' && given >= 2 && given == std::floor(given);
    const double stride = counted       ? (last - first.number) / (given - 1)
                          : kind == '+' ? in_unit_of(first, step.substr(1))
                                        : 0;
    if (!geometric && stride <= 0) {
      fail(fmt::format("{} needs a step that goes up: :x2 multiplies, :+8 adds, and :n10 takes ten values",
                       quoted(item)));
    }
    const double steps = geometric ? std::log(last / first.number) / std::log(given) : (last - first.number) / stride;
    const double count = std::floor(steps + 1e-9) + 1;
    make_room(count);
    std::vector<double> all(static_cast<std::size_t>(count));
    for (std::size_t i = 0; i < all.size(); ++i) {
      all[i] = geometric ? first.number * std::pow(given, i) : first.number + stride * static_cast<double>(i);
    }
    return all;
  }

  Axis axis_;
  std::string origin_;
  std::size_t room_;
};

}  // namespace

std::vector<Axis> parse_axes(const Input& vary) {
  std::vector<Axis> axes;
  std::size_t room = kMostSweepPoints;
  const auto add = [&](const std::string& path, const Json& values) {
    if (std::any_of(axes.begin(), axes.end(), [&](const Axis& axis) { return axis.path == path; })) {
      throw InputError(fmt::format("--vary: {}: is given more than once", path));
    }
    axes.push_back(AxisReader(path, room).read(values));
    room /= axes.back().values.size();
  };
  if (vary.is_object()) {
    for (const auto& [path, values] : vary.json().items()) add(path, values);
  } else {
    for (const Input& item : vary.is_list() ? vary.items() : std::vector{vary}) {
      const std::string text = item.text();
      const std::size_t equals = text.find('=');
      if (equals == std::string::npos) throw InputError(fmt::format("--vary: {} is not PATH=V1,V2,...", quoted(text)));
      add(std::string(trim(std::string_view(text).substr(0, equals))), text.substr(equals + 1));
    }
  }
  if (axes.empty()) vary.fail("names no field");
  return axes;
}

std::vector<std::string_view> split_items(std::string_view text) {
  std::vector<std::string_view> items;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '[' || text[i] == '{') ++depth;
    if (text[i] == ']' || text[i] == '}') --depth;
    if (text[i] != ',' || depth > 0) continue;
    items.push_back(trim(text.substr(start, i - start)));
    start = i + 1;
  }
  items.push_back(trim(text.substr(start)));
  return items;
}

Json item_value(std::string_view text, const std::string& origin) {
  const bool structured = text.starts_with('[') || text.starts_with('{') || text == "null";
  return structured ? parse_strict_json(text, origin) : Json(text);
}

}  // namespace epochcast::studies
