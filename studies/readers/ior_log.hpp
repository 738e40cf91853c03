#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "studies/readers/log_text.hpp"
#include "studies/readers/storage_rows.hpp"

namespace epochcast::studies {

/// One timing of all tasks' writes or reads. A size or time of zero is unknown.
struct IorResult {
  std::size_t line = 0;
  bool is_read = false;
  double mib_per_s = 0, transfer_kib = 0, seconds = 0;
};

/// Whether the text has the complaint of a failed check (-W or -R).
bool ior_found_wrong_data(std::string_view text);

/// Makes rows of what IOR printed, in whichever form. A run is one start of the program, and has one test or more. A
/// test's writes are one row and its reads another, each the mean over the repetitions.
class IorLog {
 public:
  explicit IorLog(StorageRows& rows) : rows_(&rows) {}

  /// Takes an entry of the header or of a test's options, under IOR's name. `api` starts a test.
  void set(std::string_view key, std::string_view value);
  /// Takes IOR's warnings of wrong data and of a changed file size. Any other line is ignored.
  void note_warning(const LogLine& line);
  void add(const IorResult& result);
  /// Whether the current test has a result of this direction.
  [[nodiscard]] bool has(bool read) const { return test_.of(read).count() > 0; }

  /// IOR printed a summary, so the test came to its end.
  void mark_summarised() { test_.summarised = true; }
  /// A result breaks off.
  void mark_cut() { test_.cut = true; }
  /// For a form that names the tasks but not the nodes, which then have to be stated.
  void mark_nodes_unlogged() { test_.nodes_unlogged = true; }
  void end_test();
  void end_run();

 private:
  struct Repetitions {
    std::size_t line = 0;  ///< Of the first.
    std::vector<double> mib_per_s;
    double transfer_bytes = 0;

    [[nodiscard]] Count count() const { return static_cast<Count>(mib_per_s.size()); }
    [[nodiscard]] double mean_bytes_per_s() const;
  };

  struct Test {
    std::string api, path;
    Count nodes = 0, tasks = 0, repetitions = 1;
    Count on_first_node = 0;  ///< IOR's "clients per node", which counts the tasks beside task 0.
    double transfer_bytes = 0, planned_bytes = 0;
    double moved_bytes = 0;  ///< By the next result, where IOR warns that they are not the planned ones.
    bool dry = false, wrong_data = false, stonewalled = false, reads_own_data = false;
    bool summarised = false, cut = false, nodes_unlogged = false;
    std::array<Repetitions, 2> directions;

    [[nodiscard]] const Repetitions& of(bool read) const { return directions.at(read ? 1 : 0); }
    [[nodiscard]] bool has_results() const { return of(false).count() + of(true).count() > 0; }
  };

  void set_option(std::string_view key, std::string_view value);
  void check_bandwidth(const IorResult& result) const;
  void check_page_cache(Count nodes) const;
  [[nodiscard]] Count nodes_used(std::size_t line) const;
  [[nodiscard]] bool lacks_results() const;

  StorageRows* rows_;
  Test test_;
  EchoedCommand command_;
  std::string began_;
  bool began_with_another_ = false;
};

}  // namespace epochcast::studies
