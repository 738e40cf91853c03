// The output of IOR 2.10 to 4. This file reads its text; ior_summaries.cpp reads its JSON and CSV.

#include "core/input/text.hpp"
#include "studies/readers/benchmark_lines.hpp"
#include "studies/readers/ior_summaries.hpp"
#include "studies/readers/mdtest.hpp"

namespace epochcast::studies {
namespace {

constexpr std::string_view kIorBanner = "Coordinated Test of Parallel I/O";

bool heads_ior_results(const LogLine& line) {
  return line.word(0) == "access" && line.word(1) == "bw(MiB/s)" && !is_ior_csv(line.text);
}

class IorText {
 public:
  explicit IorText(IorLog& log) : log_(&log) {}

  void start_run() {
    log_->end_run();
    header_ = {};
    any_result_ = false;
  }

  void read(const LogLine& line) {
    const std::string_view first = line.word(0);
    if (heads_ior_results(line)) {
      header_ = line;
    } else if (first == "Operation") {
      header_ = line;
      log_->mark_summarised();
    } else if (line.text.starts_with("Max Write") || line.text.starts_with("Max Read") ||
               line.text.starts_with("Summary of all tests")) {
      log_->mark_summarised();
    } else if (first == "write" || first == "read") {
      const IorResult start{.line = line.number, .is_read = first == "read"};
      if (header_.word(0) == "access") read_repetition(line, start);
      if (header_.word(0) == "Operation") read_summary(line, start);
    } else if (const std::size_t sign = line.text.find_first_of(":="); sign != std::string_view::npos) {
      const std::string_view key = trim(line.text.substr(0, sign));
      if (key == "api") header_ = {};
      log_->set(key, trim(line.text.substr(sign + 1)));
    }
  }

 private:
  /// Empty if the column is missing, or is the line's last and so may be cut.
  [[nodiscard]] std::string_view cell(const LogLine& line, std::string_view column) const {
    const std::size_t at = header_.index(column);
    return at < header_.words.size() && at + 1 < line.words.size() ? line.word(at) : "";
  }
  [[nodiscard]] double figure(const LogLine& line, std::string_view column) const {
    return parse_positive(cell(line, column)).value_or(0);
  }

  void read_repetition(const LogLine& line, IorResult result) {
    result.mib_per_s = figure(line, "bw(MiB/s)");
    result.transfer_kib = figure(line, "xfer(KiB)");
    result.seconds = figure(line, "total(s)");
    if (line.words.size() < header_.words.size() && parse_number(line.word(1))) log_->mark_cut();
    if (result.mib_per_s == 0 || result.transfer_kib == 0) return;
    log_->add(result);
    any_result_ = true;
  }

  /// The summary counts only where the repetitions are missing. IOR 2 prints them only with -vv, and has a summary
  /// after each test. Later versions have one for all tests, with the settings in columns, and it may be saved alone.
  void read_summary(const LogLine& line, IorResult result) {
    constexpr std::size_t kMeanColumn = 3;
    result.mib_per_s = line.words.size() > kMeanColumn + 1 ? parse_positive(line.word(kMeanColumn)).value_or(0) : 0;
    if (result.mib_per_s == 0) return;
    if (header_.word(1) == "Max") {
      if (!log_->has(result.is_read)) log_->add(result);
    } else if (!any_result_ && figure(line, "xsize") > 0) {
      log_->end_test();
      log_->set("api", cell(line, "API"));
      log_->set("tasks", cell(line, "#Tasks"));
      log_->set("clients per node", cell(line, "tPN"));
      log_->set("xfersize", cell(line, "xsize"));
      log_->add(result);
      log_->mark_summarised();
    }
  }

  IorLog* log_;
  LogLine header_;  ///< Of the table that the next lines belong to.
  bool any_result_ = false;
};

void read_ior_lines(std::string_view text, IorLog& log) {
  IorText as_text(log);
  IorJson as_json(log);
  bool in_mdtest = false;
  BenchmarkLines lines(text, {"access  ", "Operation  ", "\"Version\""});
  while (const LogLine* line = lines.next()) {
    if (line->has(kIorBanner) || is_mdtest(line->text)) {
      as_text.start_run();
      in_mdtest = !line->has(kIorBanner);
    } else if (!as_json.read(*line) && !in_mdtest) {
      as_text.read(*line);
    }
    log.note_warning(*line);
  }
  log.end_run();
}

std::vector<Json> read_ior(std::string_view text, const LogPlace& file) {
  StorageRows rows(file);
  IorLog log(rows);
  read_ior_lines(text, log);
  if (is_ior_csv(text)) read_ior_csv(text, log, file);
  // One job often runs both.
  if (is_mdtest(text)) add_mdtest_rows(text, rows);
  return rows.finish("IOR printed no results");
}

bool is_ior(std::string_view text) {
  const auto heads_table = [](const LogLine& line) {
    return (heads_ior_results(line) && line.has("wr/rd(s)")) || (line.word(0) == "Operation" && line.has("#Tasks"));
  };
  return mentions(text, kIorBanner) || mentions(text, "\"clients per node\"") || is_ior_csv(text) ||
         ((mentions(text, "bw(MiB/s)") || mentions(text, "Mean(MiB)")) && any_line(text, heads_table));
}

}  // namespace

LogFormat ior_format() { return {.name = "IOR", .matches = is_ior, .read = read_ior, .is_csv = true}; }

}  // namespace epochcast::studies
