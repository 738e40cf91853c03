// The reports that nccl-tests writes with -J, and that rccl-tests writes with -Z csv or -Z json.

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <tuple>

#include "core/input/table.hpp"
#include "core/input/text.hpp"
#include "studies/readers/nccl_run.hpp"

namespace epochcast::studies {
namespace {

constexpr Count kMostReportedProcesses = 10'000'000;
constexpr Count kMostGpusInProcess = 4096;

/// A time or a bandwidth, or 0 where there is none, as with "nan".
double reported_figure(const Input& cell) {
  return parse_positive(cell.is_text() ? cell.text() : cell.json().dump()).value_or(0);
}

bool reports_wrong(const std::optional<Input>& cell) { return cell && reported_figure(*cell) > 0; }

/// Keeps a timing that is of some bytes and has a time.
void keep_timing(NcclRun& run, NcclTiming timing, const LogPlace& file) {
  if (timing.bytes == 0) return;
  if (timing.time_us == 0) return file.warn("some sizes have no time that can be read (skipped)");
  run.timings.push_back(std::move(timing));
}

std::vector<Input> items_or_none(const Input& object, std::string_view key) {
  return object.has(key) ? object.at(key).items() : std::vector<Input>();
}

/// Holds the texts that a run's settings and ranks point into.
class KeptTexts {
 public:
  std::string_view keep(std::string text) { return texts_.emplace_back(std::move(text)); }
  std::string_view member(const Input& object, std::string_view key) {
    const std::optional<Input> cell = object.find(key);
    return !cell ? "" : keep(cell->is_text() ? cell->text() : cell->json().dump());
  }

 private:
  std::deque<std::string> texts_;
};

RunSettings settings_of_report(const Input& report, KeptTexts& texts) {
  RunSettings settings;
  for (const Input& entry : items_or_none(report, "env")) {
    const std::string_view text = texts.keep(entry.text());
    const std::size_t equals = text.find('=');
    if (text.starts_with("NCCL_") && equals != std::string_view::npos)
      settings.variables[text.substr(0, equals)] = text.substr(equals + 1);
  }
  for (const Input& word : items_or_none(report, "args")) settings.command.arguments.push_back(texts.keep(word.text()));
  if (const Count code = report.count_or("nccl_version", 0, 0); code > 0)
    settings.ccl.version = nccl_version_of_code(code);
  if (const Count code = report.count_or("rccl_version", 0, 0); code > 0)
    settings.ccl = {"rccl", nccl_version_of_code(code)};
  return settings;
}

/// The report lists only the first GPU of each process.
void add_devices(NcclRun& run, const Input& config, KeptTexts& texts, const LogPlace& file) {
  const std::vector<Input> devices = items_or_none(config, "devices");
  file.limit(devices.size(), kMostLogEvents, "ranks");
  run.gpus_per_thread = config.count_or("ngpus", 1, 1, kMostGpusInProcess);
  Count gpus = run.gpus_per_thread * config.count_or("nthreads", 1, 1, kMostGpusInProcess);
  if (std::ranges::any_of(devices, [&](const Input& each) { return each.count_or("rank", 0, 0) % gpus != 0; }))
    gpus = 1;
  std::vector<NcclRank> ranks;
  for (const Input& each : devices) {
    ranks.push_back({.rank = each.count_or("rank", 0, 0) / gpus,
                     .group = texts.member(each, "group"),
                     .process = texts.member(each, "pid"),
                     .host = texts.member(each, "hostname"),
                     .device = texts.member(each, "device"),
                     .bus_id = texts.member(each, "device_hex")});
    const std::string_view library = library_of_device(texts.member(each, "device_info"));
    if (!library.empty()) run.settings.ccl.name = library;
  }
  run.layout = layout_of_ranks(ranks, file);
  run.layout.ranks *= gpus;
}

void add_result(NcclRun& run, const Input& result, std::size_t number, const LogPlace& file) {
  const Input figures = result.find("out_of_place").value_or(result.find("in_place").value_or(Input()));
  const auto figure = [&](std::string_view key) { return figures.has(key) ? reported_figure(figures.at(key)) : 0; };
  const auto wrong = [&](std::string_view place) {
    return result.has(place) && reports_wrong(result.at(place).find("nwrong"));
  };
  run.cpu_time = run.cpu_time || figures.has("cpu_time");
  keep_timing(run,
              {.line = number,
               .bytes = result.at("size").count(0),
               .elements = result.count_or("count", 0, 0),
               .type = result.text_or("type", ""),
               .redop = result.text_or("redop", ""),
               .rooted = result.has("root") && !mentions(result.at("root").json().dump(), "-"),
               .time_us = figure(run.cpu_time ? "cpu_time" : "time"),
               .algbw = figure("alg_bw"),
               .busbw = figure("bus_bw"),
               .wrong = wrong("out_of_place") || wrong("in_place")},
              file);
}

std::vector<Json> read_nccl_json(std::string_view text, const LogPlace& file) {
  const Input report = Input::parse(text, file.path);
  const Input config = report.find("config").value_or(Input());
  KeptTexts texts;
  NcclRun run{.settings = settings_of_report(report, texts)};
  if (!run.settings.command.arguments.empty()) {
    const std::string_view path = run.settings.command.arguments.front();
    if (mentions(path.substr(path.rfind('/') + 1), "_perf")) run.program = path.substr(path.rfind('/') + 1);
  }
  add_devices(run, config, texts, file);
  run.grouped_calls = config.count_or("aggregated_iterations", 1, 0);
  run.blocking = config.flag_or("blocking_collectives", false);
  run.failed_check = report.has("out_of_bounds") && reports_wrong(report.at("out_of_bounds").find("count"));
  file.limit(report.at("results").json().size(), kMostLogRows, "rows");
  std::size_t number = 0;
  for (const Input& result : report.at("results").items()) add_result(run, result, ++number, file);
  if (run.timings.empty()) file.fail("has no run in it: nccl-tests wrote no timings");
  std::vector<Json> rows;
  add_nccl_rows(rows, std::move(run), file);
  return rows;
}

/// The records of one test on one layout in a report of rccl-tests.
struct RcclRecords {
  NcclRun run;  ///< With the timings out of place.
  std::vector<NcclTiming> in_place;
  Count processes = 1, processes_together = 1, gpus_in_process = 1;
};

/// What rccl-tests calls ranks per node are the processes of one communicator, so its `nodes` counts communicators and
/// is 1 for a plain job of any size. It is taken at its word only where the bus bandwidth shows one larger
/// communicator.
NcclLayout rccl_layout(const RcclRecords& records, const LogPlace& file) {
  const Count all = records.processes * records.gpus_in_process;
  const Count together = records.processes_together * records.gpus_in_process;
  if (together >= all) return {.nodes = records.processes == 1 ? 1 : 0, .ranks = all};
  const std::string_view op = op_of_nccl_test(records.run.program);
  const auto fits = [&](Count ranks) { return bus_bandwidth_fits(records.run, op, ranks); };
  if (fits(all) && !fits(together)) return {.nodes = all / together, .ranks = all};
  file.warn("several groups ran side by side; the rows give the layout of the first, and not their contention");
  return {.ranks = together};
}

/// CSV and JSON spell the same keys differently.
Input rccl_cell(const Input& record, std::string_view in_json, std::string_view in_csv) {
  return record.at(record.has("inPlace") ? in_json : in_csv);
}

std::vector<Json> rows_of_rccl_records(const std::vector<Input>& records, const LogPlace& file) {
  file.limit(records.size(), 2 * kMostLogRows, "records");
  std::map<std::tuple<std::string, Count, Count, Count>, std::size_t> places;
  std::vector<RcclRecords> tests;
  std::size_t number = 0;
  for (const Input& record : records) {
    const bool mpi = record.has("ranks");
    const std::string name = rccl_cell(record, "name", "collective").text();
    const Count processes = mpi ? record.at("ranks").count(1, kMostReportedProcesses) : 1;
    const Count together = mpi ? rccl_cell(record, "ranksPerNode", "rankspernode").count(1, kMostReportedProcesses) : 1;
    const Count gpus =
        (mpi ? rccl_cell(record, "gpusPerRank", "gpusperrank") : record.at("gpus")).count(1, kMostGpusInProcess);
    const auto [place, added] = places.try_emplace({name, processes, together, gpus}, tests.size());
    if (added) tests.push_back({{.settings = {.ccl = {"rccl"}}, .program = name}, {}, processes, together, gpus});
    RcclRecords& test = tests[place->second];
    NcclTiming timing{.line = ++number,
                      .bytes = record.at("size").count(0),
                      .time_us = reported_figure(record.at("time")),
                      .algbw = reported_figure(rccl_cell(record, "algBw", "algbw")),
                      .busbw = reported_figure(rccl_cell(record, "busBw", "busbw")),
                      .wrong = reports_wrong(record.find("wrong")) || reports_wrong(record.find("#wrong"))};
    if (rccl_cell(record, "inPlace", "inplace").count(0) == 0) {
      keep_timing(test.run, std::move(timing), file);
    } else if (timing.wrong && !test.run.timings.empty() && test.run.timings.back().bytes == timing.bytes) {
      test.run.timings.back().wrong = true;
    } else if (timing.bytes > 0 && timing.time_us > 0) {
      test.in_place.push_back(std::move(timing));
    }
  }
  std::vector<Json> rows;
  bool timed = false;
  for (RcclRecords& test : tests) {
    if (test.run.timings.empty()) test.run.timings = std::move(test.in_place);
    if (test.run.timings.empty()) continue;
    timed = true;
    test.run.layout = rccl_layout(test, file);
    add_nccl_rows(rows, std::move(test.run), file);
    file.limit(rows.size(), kMostLogRows, "rows");
  }
  if (!timed) file.fail("has no run in it: rccl-tests wrote no timings");
  return rows;
}

/// A list of records, or in older versions one record on each line.
std::vector<Json> read_rccl_json(std::string_view text, const LogPlace& file) {
  if (trim(text).starts_with('[')) return rows_of_rccl_records(Input::parse(text, file.path).items(), file);
  std::vector<Input> records;
  for (LogLines lines(text); const LogLine* line = lines.next();) {
    records.push_back(Input::parse(line->text, fmt::format("{}: line {}", file.path, line->number)));
    file.limit(records.size(), 2 * kMostLogRows, "records");
  }
  return rows_of_rccl_records(records, file);
}

/// The header of an rccl-tests table, which may stand below a few other rows. Empty if there is none.
std::string_view rccl_header(std::string_view text) {
  constexpr std::size_t kLongestTop = 4096;
  for (LogLines lines(text.substr(0, kLongestTop)); const LogLine* line = lines.next();) {
    const std::string names = lower_case(line->text);
    const auto has = [&](std::string_view name) { return mentions(names, name); };
    if (has("collective") && has("redop") && has("inplace") && has("gpus") && !has("bytes")) return line->text;
  }
  return "";
}

/// Built with MPI, rccl-tests writes the nodes in each row and leaves them out of the header.
std::vector<Json> read_rccl_csv(std::string_view text, const LogPlace& file) {
  constexpr std::string_view kSeparators = ",;\t";
  const std::string_view header = rccl_header(text);
  const std::string names = lower_case(header);
  const std::size_t separator = names.find_first_of(kSeparators, names.find("collective"));
  if (separator == std::string::npos) file.fail("has no run in it: the header of rccl-tests is missing");
  const auto cells = [&](std::string_view line) {
    return std::ranges::count(line.substr(0, line.find_last_not_of(",;\t ") + 1), header[separator]);
  };
  const std::size_t start = header.data() - text.data();
  std::string table(text);
  LogLines below(text.substr(start + header.size()));
  const LogLine* row = below.next();
  while (row != nullptr && cells(row->text) == 0) row = below.next();
  if (row != nullptr && cells(row->text) == cells(header) + 1)
    table.insert(start + separator, fmt::format("{}nodes", header[separator]));
  return rows_of_rccl_records(parse_csv(table, file.path), file);
}

bool is_nccl_json(std::string_view text) {
  return trim(text).starts_with('{') && mentions(text, "\"alg_bw\"") && mentions(text, "\"results\"");
}

bool is_rccl_json(std::string_view text) {
  return trim(text).find_first_of("[{") == 0 && mentions(text, "\"inPlace\"") && mentions(text, "\"busBw\"");
}

}  // namespace

LogFormat nccl_json_format() { return {"nccl-tests -J", is_nccl_json, read_nccl_json}; }

LogFormat rccl_json_format() { return {"rccl-tests -Z json", is_rccl_json, read_rccl_json}; }

LogFormat rccl_csv_format() {
  return {.name = "rccl-tests -Z csv",
          .matches = [](std::string_view text) { return !rccl_header(text).empty(); },
          .read = read_rccl_csv,
          .is_csv = true};
}

}  // namespace epochcast::studies
