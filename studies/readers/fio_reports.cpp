#include "studies/readers/fio_reports.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <deque>

#include "core/input/strict_json.hpp"
#include "studies/readers/benchmark_lines.hpp"
#include "studies/readers/log_text.hpp"

namespace epochcast::studies {
namespace {

/// Builds the top of a report. parse_strict_json cannot, as fio repeats an option's key for each time that it is set.
class FioReportBuilder final : public Json::json_sax_t {
 public:
  FioReportBuilder(Json& report, const LogPlace& file) : report_(&report), file_(&file) {}

  bool null() override { return scalar(nullptr); }
  bool boolean(bool value) override { return scalar(value); }
  bool number_integer(number_integer_t value) override { return scalar(value); }
  bool number_unsigned(number_unsigned_t value) override { return scalar(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return scalar(value); }
  bool string(string_t& value) override {
    return scalar(in_global_options_ ? value.substr(0, kKeptOptionLength) : value);
  }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return enter(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return enter(Json::array()); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    key_ = name;
    if (depth_ == 1) in_global_options_ = name == "global options";
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view message = error.what();
    file_->fail(fmt::format("fio's report is not valid JSON ({}); keep other output out of it with --output=FILE",
                            message.substr(message.find("] ") + 2, 300)));
  }

 private:
  static constexpr std::size_t kMostKeys = 512, kMostValues = 4'000'000;
  /// Every job consults the global options, so each keeps only its last few different values, and their starts.
  static constexpr std::size_t kKeptValuesOfOption = 8, kKeptOptionLength = 256;

  /// The kept levels are the report, its list of jobs, a job, and the job's options or reads.
  [[nodiscard]] bool is_kept() const { return depth_ <= (in_global_options_ ? 2 : 4); }

  /// Where the next value goes.
  Json& place() {
    file_->limit(++values_, kMostValues, "values in one report");
    if (open_.empty()) return *report_;
    Json& parent = *open_.back();
    if (parent.is_array()) return parent.emplace_back();
    file_->limit(parent.size(), kMostKeys, "keys in one object");
    return parent[key_];
  }

  bool scalar(Json value) {
    if (!is_kept()) return true;
    Json& target = place();
    if (!in_global_options_ || depth_ != 2) {
      target = std::move(value);
      return true;
    }
    if (!target.is_array()) target = Json::array();
    target.erase(std::remove(target.begin(), target.end(), value), target.end());
    if (target.size() == kKeptValuesOfOption) target.erase(target.begin());
    target.push_back(std::move(value));
    return true;
  }

  bool enter(Json empty) {
    file_->limit(++depth_, kDeepestJson, "levels");
    if (is_kept()) open_.push_back(&(place() = std::move(empty)));
    return true;
  }

  bool leave() {
    if (is_kept()) open_.pop_back();
    --depth_;
    return true;
  }

  Json* report_;
  const LogPlace* file_;
  std::vector<Json*> open_;
  std::string key_;
  std::size_t depth_ = 0, values_ = 0;
  bool in_global_options_ = false;
};

/// Where the text that starts with the quote at `start` ends: at the closing quote, or else with its line.
std::size_t end_of_quoted(std::string_view text, std::size_t start) {
  std::size_t at = start + 1;
  while (at < text.size() && text[at] != '"' && text[at] != '\n') at += text[at] == '\\' ? 2 : 1;
  return at;
}

}  // namespace

void for_each_fio_report(std::string_view text, const LogPlace& file, const std::function<void(const Input&)>& take) {
  std::string plain;
  for (BenchmarkLines lines(text, {"\"fio version\""}); const LogLine* line = lines.next();)
    plain.append(line->text) += '\n';
  // fio prints its numbers with printf, whose words for a failed division are not JSON.
  for (const char* word : {"\" : -nan", "\" : nan", "\" : inf"}) boost::replace_all(plain, word, "\":null");

  // A report is the object that has the key "fio version". Braces in the text around it need not match.
  constexpr std::size_t kNone = std::string::npos;
  std::deque<std::size_t> open_braces;
  std::size_t start = kNone;
  bool any_whole = false, any_cut = false;
  for (std::size_t at = 0; at < plain.size(); ++at) {
    if (plain[at] == '{') {
      open_braces.push_back(at);
      if (open_braces.size() > kDeepestJson) open_braces.pop_front();
    } else if (plain[at] == '"') {
      if (!open_braces.empty() && std::string_view(plain).substr(at).starts_with("\"fio version\"")) {
        any_cut = any_cut || start != kNone;
        start = open_braces.back();
      }
      at = end_of_quoted(plain, at);
    } else if (plain[at] == '}' && !open_braces.empty() && open_braces.back() != start) {
      open_braces.pop_back();
    } else if (plain[at] == '}' && start != kNone && !open_braces.empty()) {
      Json report;
      FioReportBuilder builder(report, file);
      Json::sax_parse(std::string_view(plain).substr(start, at + 1 - start), &builder);
      take(Input(std::move(report), file.path));
      any_whole = true;
      start = kNone;
      open_braces.clear();
    }
  }
  any_cut = any_cut || start != kNone;
  if (!any_whole && any_cut) file.fail("is truncated: fio's JSON report does not end");
  if (!any_whole) file.fail("has \"fio version\" in no JSON object, so the start of fio's report is missing");
  if (any_cut) file.warn("is truncated: one of fio's reports does not end; the whole ones were read");
}

}  // namespace epochcast::studies
