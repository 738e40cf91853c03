#include "studies/readers/ior_summaries.hpp"

#include <algorithm>
#include <array>

#include "core/input/table.hpp"
#include "core/input/text.hpp"
#include "studies/readers/benchmark_lines.hpp"

namespace epochcast::studies {
namespace {

/// Takes the quoted text with which `rest` starts.
std::string_view take_quoted(std::string_view& rest) {
  const std::string_view inside = rest.substr(1, rest.find('"', 1) - 1);
  rest = trim(rest.substr(std::min(inside.size() + 2, rest.size())));
  return inside;
}

/// Of text in lower case.
bool names_ior_csv_columns(std::string_view text) { return mentions(text, "bw(mib/s)") && mentions(text, "numtasks"); }

/// The header and the results of a CSV that went to standard output, each on its own line still.
std::string ior_csv_alone(std::string_view text) {
  std::string table;
  std::size_t number = 1;
  std::ptrdiff_t header_separators = -1;
  for (BenchmarkLines lines(text, {"access,bw"}); const LogLine* line = lines.next();) {
    const std::string lower = lower_case(line->text);
    const std::ptrdiff_t separators =
        std::ranges::count_if(lower, [](char c) { return c == ',' || c == ';' || c == '\t'; });
    if (names_ior_csv_columns(lower)) header_separators = separators;
    const bool is_result = !table.empty() && (mentions(lower, "read") || mentions(lower, "write"));
    if (separators != header_separators && !is_result) continue;
    table.append(line->number - number, '\n').append(line->text);
    number = line->number;
  }
  return table;
}

}  // namespace

bool IorJson::read(const LogLine& line) {
  if (!mentions("\"{}[],", line.text.substr(0, 1))) return false;
  for (std::string_view rest = line.text; !rest.empty();) {
    if (rest.front() != '"') {
      if (rest.front() == '}') end_object();
      rest.remove_prefix(1);
      continue;
    }
    const std::string_view key = take_quoted(rest);
    if (!rest.starts_with(':')) continue;
    rest = trim(rest.substr(1));
    take(key, rest.starts_with('"') ? take_quoted(rest) : trim(rest.substr(0, rest.find_first_of(",\"{}[]"))),
         line.number);
  }
  return true;
}

void IorJson::take(std::string_view key, std::string_view value, std::size_t line) {
  if (key == "access") {
    result_.line = value == "read" || value == "write" ? line : 0;
    result_.is_read = value == "read";
  } else if (key == "bwMiB") {
    result_.mib_per_s = parse_positive(value).value_or(0);
  } else if (key == "xferKiB") {
    result_.transfer_kib = parse_positive(value).value_or(0);
  } else if (key == "totalTime") {
    result_.seconds = parse_positive(value).value_or(0);
  } else if (key == "Version") {
    log_->end_run();
  } else if (key == "summary" || key == "max") {
    log_->mark_summarised();
  } else {
    log_->set(key, value);
  }
}

void IorJson::end_object() {
  if (result_.line > 0 && result_.mib_per_s > 0) log_->add(result_);
  result_ = {};
}

bool is_ior_csv(std::string_view text) {
  constexpr std::size_t kTop = 4096;
  return mentions(text, "total(s),numTasks") || names_ior_csv_columns(lower_case(text.substr(0, kTop)));
}

void read_ior_csv(std::string_view text, IorLog& log, const LogPlace& file) {
  if (ior_found_wrong_data(text)) file.fail("has no run in it: IOR's check found incorrect data");
  std::array<std::string, 4> settings;
  for (const Input& row : parse_csv(ior_csv_alone(text), file.path)) {
    const std::string access = lower_case(row.text_or("access", ""));
    if (access != "read" && access != "write") {
      if (row.has("iter")) row.fail("access", "must be read or write");
      continue;
    }
    if (!row.has("numtasks") || !row.has("iter")) {
      file.warn("is truncated; the rows that it has were read");
      continue;
    }
    const auto figure = [&](std::string_view column) { return parse_positive(row.text_or(column, "")).value_or(0); };
    const IorResult result{
        .line = static_cast<std::size_t>(count_after(row.where().substr(file.path.size()), "line").value_or(0)),
        .is_read = access == "read",
        .mib_per_s = row.at("bw(mib/s)").number(Sign::kNotNegative),
        .transfer_kib = figure("xfer(kib)")};
    // Nothing names the tests: one starts where the settings change or the repetitions start again.
    const std::array now{std::to_string(row.at("numtasks").count()), row.text_or("nodes", ""),
                         row.text_or("xfer(kib)", ""), row.text_or("block(kib)", "")};
    if (now != settings || (row.at("iter").count(0) == 0 && (log.has(result.is_read) || log.has(true)))) {
      settings = now;
      log.end_test();
      log.mark_nodes_unlogged();
      log.set("tasks", now[0]);
      log.set("nodes", now[1]);
    }
    if (result.mib_per_s > 0) log.add(result);
  }
  log.end_test();
}

}  // namespace epochcast::studies
