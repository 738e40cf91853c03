#include "core/input/strict_json.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "core/errors.hpp"
#include "core/input/text.hpp"

namespace epochcast::core {
namespace {

/// Walks the text without building it. The parser's own callback would do, but it is quadratic in a list of objects.
class StrictChecker final : public Json::json_sax_t {
 public:
  explicit StrictChecker(std::string_view origin) : origin_(origin) {}

  bool null() override { return value(); }
  bool boolean(bool /*value*/) override { return value(); }
  bool number_integer(number_integer_t /*value*/) override { return value(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return value(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return value(); }
  bool string(string_t& /*value*/) override { return value(); }
  bool binary(binary_t& /*value*/) override { return value(); }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second) fail(fmt::format("the key {} stands twice in one object", quoted(name)));
    if (keys_.back().size() > kMostKeysInObject) fail(fmt::format("an object has over {} keys", kMostKeysInObject));
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view message = error.what();
    fail(fmt::format("not valid JSON: {}", message.substr(message.find("] ") + 2, 300)));
  }

 private:
  static constexpr int kMostValues = 4'000'000;

  [[noreturn]] void fail(std::string_view cause) const { throw InputError(fmt::format("{}: {}", origin_, cause)); }
  bool value() {
    if (++values_ > kMostValues) fail(fmt::format("holds more than the limit of {} values", kMostValues));
    return true;
  }
  bool enter() {
    keys_.emplace_back();
    if (keys_.size() > kDeepestJson) fail(fmt::format("nested deeper than the limit of {} levels", kDeepestJson));
    return value();
  }
  bool leave() {
    keys_.pop_back();
    return true;
  }

  std::string_view origin_;
  std::vector<std::set<std::string>> keys_;
  int values_ = 0;
};

}  // namespace

Json parse_strict_json(std::string_view text, std::string_view origin) {
  StrictChecker checker(origin);
  Json::sax_parse(text, &checker);
  return Json::parse(text);
}

}  // namespace epochcast::core
