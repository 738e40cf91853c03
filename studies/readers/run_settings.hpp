// What a log says of how a benchmark of collectives was run, in echoed commands, dumps of the environment and the
// libraries' own messages.

#pragma once

#include <initializer_list>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "studies/readers/log_text.hpp"

namespace epochcast::studies {

/// Either member is empty if the log does not say.
struct LoggedLibrary {
  std::string name, version;
};

/// A command that starts a benchmark.
struct BenchmarkCommand {
  std::vector<std::string_view> launcher;  ///< From `srun` or the like up to the program. Empty if unknown.
  std::string_view program;                ///< Without its folder.
  std::vector<std::string_view> arguments;
};

/// The settings of one run. They point into the log's text.
struct RunSettings {
  /// Those that choose a library's algorithm or protocol, by name.
  std::map<std::string_view, std::string_view> variables;
  BenchmarkCommand command;
  LoggedLibrary ccl;  ///< NCCL or RCCL.
  LoggedLibrary mpi;

  /// Empty if it is not set.
  [[nodiscard]] std::string_view variable(std::string_view name) const;
  /// Takes over the variables of `later`, and what it says of NCCL or RCCL.
  void overlay(const RunSettings& later);
};

/// The value of an option under any of its names, given as "-a 3" or "--average=3". Empty if it is not there.
std::string_view option_value(std::span<const std::string_view> words, std::initializer_list<std::string_view> names);

/// "2.20.5" for NCCL's version code 22005.
std::string nccl_version_of_code(Count code);

/// "nccl" or "rccl" for the name of a GPU, or nothing if its vendor is not clear.
std::string_view library_of_device(std::string_view name);

/// Follows the settings through a log of several runs. An exported variable holds until it changes. One that is set in
/// a benchmark's command, or that NCCL reports, holds for that run alone.
class SettingsReader {
 public:
  /// `commented` says whether the line started with `#`.
  void add(const LogLine& line, bool commented);
  /// The settings of the run that starts here.
  RunSettings start_run();
  /// Adds what the library has reported since the run started.
  void add_reported(RunSettings& run);

 private:
  void note_variables(const LogLine& line, bool commented);
  void note_command(const LogLine& line);
  void note_libraries(const LogLine& line);

  RunSettings lasting_, commanded_, reported_;
  /// The first launcher since the last run started, and whether another came too, as when a script prints itself.
  std::vector<std::string_view> first_launcher_;
  bool several_launchers_ = false;
  std::string_view listed_variable_;         ///< Named by the line above, which gave no value.
  std::vector<std::string_view> continued_;  ///< The words of the lines above that end in a backslash.
};

}  // namespace epochcast::studies
