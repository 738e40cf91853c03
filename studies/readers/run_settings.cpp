#include "studies/readers/run_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "core/input/text.hpp"
#include "studies/readers/collective_rows.hpp"
#include "studies/readers/forced_choice.hpp"

namespace epochcast::studies {
namespace {

constexpr std::size_t kMostCommandWords = 1000;
constexpr std::size_t kLongestSetting = 200;

bool in_variable_name(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

/// The digits and dots that the text starts with.
std::string leading_version(std::string_view text) {
  text = text.substr(0, std::min(text.find_first_not_of("0123456789."), kLongestSetting));
  return std::string(text.substr(0, text.find_last_not_of('.') + 1));
}

/// The version that follows `label`, past any colon.
std::string version_after(std::string_view text, std::string_view label) {
  text.remove_prefix(text.find(label) + label.size());
  return leading_version(text.substr(std::min(text.find_first_not_of(" :v"), text.size())));
}

/// The value in what follows a variable's name: "=Tree", ": Tree" or " set by environment to Tree". Only a launcher's
/// option, such as `--mca NAME VALUE`, needs no sign between them.
std::optional<std::string_view> value_after_name(std::string_view rest, bool is_option) {
  constexpr std::string_view kReported = " set by environment to";
  rest = rest.substr(0, kLongestSetting);
  // A key in JSON or in a Python dictionary.
  if (rest.starts_with("\":") || rest.starts_with("':")) rest.remove_prefix(1);
  if (rest.starts_with('=')) {
    rest.remove_prefix(1);
  } else if (rest.starts_with(kReported)) {
    rest = trim(rest.substr(kReported.size()));
  } else if (trim(rest).starts_with('=') || (trim(rest).starts_with(':') && !rest.starts_with(":-"))) {
    rest = trim(trim(rest).substr(1));
  } else if (is_option && rest.starts_with(' ')) {
    rest = trim(rest);
  } else {
    return std::nullopt;
  }
  if (rest.starts_with('"') || rest.starts_with('\'')) rest.remove_prefix(1);
  rest = rest.substr(0, rest.find_first_of(" \t\"'\\)]"));
  // srun --export=NCCL_ALGO=Tree,NCCL_DEBUG=INFO
  if (const std::size_t next = rest.find('='); next != std::string_view::npos)
    rest = rest.substr(0, rest.find_last_of(",;", next));
  return rest.substr(0, rest.find_last_not_of(".,;") + 1);
}

bool is_benchmark_program(std::string_view name) {
  if (name.ends_with("_perf") || name.ends_with("_perf_mpi")) return mentions_collective(name);
  return name.starts_with("IMB-") || (name.starts_with("osu_") && std::ranges::all_of(name, in_variable_name));
}

/// Whether a word of a command starts an MPI job, and counts its ranks with `-n`.
bool is_mpi_launcher(std::string_view word) {
  const std::string_view name = word.substr(word.rfind('/') + 1);
  return name == "srun" || name == "aprun" || name.starts_with("mpirun") || name.starts_with("mpiexec");
}

}  // namespace

void RunSettings::overlay(const RunSettings& later) {
  for (const auto& [name, value] : later.variables) variables[name] = value;
  if (!later.ccl.name.empty()) ccl.name = later.ccl.name;
  if (!later.ccl.version.empty()) ccl.version = later.ccl.version;
}

std::string_view RunSettings::variable(std::string_view name) const {
  const auto found = variables.find(name);
  return found == variables.end() ? "" : found->second;
}

std::string_view option_value(std::span<const std::string_view> words, std::initializer_list<std::string_view> names) {
  for (std::size_t at = 0; at < words.size(); ++at) {
    for (const std::string_view name : names) {
      if (!words[at].starts_with(name)) continue;
      const std::string_view rest = words[at].substr(name.size());
      if (rest.empty() && at + 1 < words.size()) return words[at + 1];
      if (rest.starts_with('=')) return rest.substr(1);
      if (parse_count(rest, 0)) return rest;
    }
  }
  return "";
}

std::string nccl_version_of_code(Count code) {
  // Up to 2.8 the minor version had one digit.
  const Count major = code < 10000 ? 1000 : 10000;
  return fmt::format("{}.{}.{}", code / major, code % major / 100, code % 100);
}

std::string_view library_of_device(std::string_view name) {
  if (mentions(name, "NVIDIA") || mentions(name, "Tesla")) return "nccl";
  return mentions(name, "AMD ") || mentions(name, "Instinct") || mentions(name, "Radeon") ? "rccl" : "";
}

void SettingsReader::add(const LogLine& line, bool commented) {
  note_variables(line, commented);
  note_command(line);
  note_libraries(line);
}

void SettingsReader::note_variables(const LogLine& line, bool commented) {
  // Kubernetes lists a variable on two lines: "- name: NCCL_ALGO", and "value: Tree".
  if (const std::string_view name = std::exchange(listed_variable_, {}); !name.empty() && line.word(0) == "value:")
    lasting_.variables[name] = value_after_name(line.text.substr(line.text.find(':')), false).value_or("");
  if (!commented && forces_a_choice(line.word_after("name:"))) listed_variable_ = line.word_after("name:");
  if (line.text.ends_with("NCCL INFO Using network Socket")) reported_.variables["NCCL_NET"] = "Socket";

  if (!line.has("NCCL_") && !line.has("coll_") && !line.has("I_MPI_") && !line.has("MPIR_")) return;
  const std::string_view verb = line.word(line.word(0) == "$" || line.word(0).starts_with('+') ? 1 : 0);
  const bool exports = verb == "export" || verb == "declare" || verb == "unset";
  if (exports && commented) return;
  const bool dumped = line.words.size() == 1 && !commented;
  RunSettings& scope = line.has("set by environment") ? reported_ : exports || dumped ? lasting_ : commanded_;
  for (std::string_view rest = line.text; !rest.empty();) {
    const std::size_t length = std::ranges::find_if_not(rest, in_variable_name) - rest.begin();
    std::string_view name = rest.substr(0, length);
    rest.remove_prefix(std::max<std::size_t>(length, 1));
    for (const std::string_view prefix : {"OMPI_MCA_", "SINGULARITYENV_", "APPTAINERENV_"}) {
      if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
    }
    if (!forces_a_choice(name)) continue;
    const auto value = verb == "unset" ? "" : value_after_name(rest, name.starts_with("coll_"));
    if (!value) continue;
    // `set -x` shows an export a second time, as a plain assignment.
    if (&scope == &lasting_) commanded_.variables.erase(name);
    scope.variables[name] = *value;
  }
}

void SettingsReader::note_command(const LogLine& line) {
  const bool continues = line.text.ends_with('\\');
  if (!continues && continued_.empty() && !line.has("_perf") && !line.has("osu_") && !line.has("IMB-")) return;
  // A launcher may have more words than a LogLine keeps.
  for (std::string_view rest = line.text; !rest.empty() && continued_.size() < kMostCommandWords;) {
    const std::string_view word = rest.substr(0, rest.find_first_of(" \t"));
    rest = trim(rest.substr(word.size()));
    if (word != "\\") continued_.push_back(word);
  }
  if (continues) return;
  const std::vector<std::string_view> words = std::exchange(continued_, {});
  const auto file_name = [](std::string_view word) { return word.substr(word.rfind('/') + 1); };
  const auto program = std::ranges::find_if(words, is_benchmark_program, file_name);
  if (program == words.end() || line.has("Collective test")) return;
  commanded_.command = {{std::find_if(words.begin(), program, is_mpi_launcher), program},
                        file_name(*program),
                        {program + 1, words.end()}};
  const std::vector<std::string_view>& launcher = commanded_.command.launcher;
  if (first_launcher_.empty()) first_launcher_ = launcher;
  several_launchers_ = several_launchers_ || (!launcher.empty() && launcher != first_launcher_);
}

void SettingsReader::note_libraries(const LogLine& line) {
  constexpr auto kMpiBanners = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"(Open MPI) ", "openmpi"},
      {"Open MPI v", "openmpi"},
      {"Intel(R) MPI Library, Version", "intel-mpi"},
      {"Intel(R) MPI Library for Linux* OS, Version", "intel-mpi"},
      {"CRAY MPICH version", "cray-mpich"},
      {"MVAPICH2-GDR Version", "mvapich2-gdr"},
      {"MVAPICH2 Version", "mvapich2"},
      {"MPICH Version", "mpich"},
      {"HPE MPT", "hpe-mpt"},
  });
  if (line.has("MP") || line.has("MVAPICH")) {
    for (const auto& [banner, name] : kMpiBanners) {
      std::string version = line.has(banner) ? version_after(line.text, banner) : "";
      if (!version.empty()) lasting_.mpi = {std::string(name), std::move(version)};
    }
  }
  if (!line.has("CCL") && !line.has("ccl-")) return;
  LoggedLibrary& ccl = reported_.ccl;
  // A network plugin may name the version that it was built for.
  const bool plugin = line.has("NET/") || line.has("Plugin");
  for (const std::string_view banner : {"NCCL version", "RCCL version"}) {
    std::string version = line.has(banner) && !plugin ? version_after(line.text, banner) : "";
    if (version.empty()) continue;
    ccl.version = std::move(version);
    // Early versions of RCCL kept NCCL's banner.
    if (banner.starts_with('R') || line.has("+hip")) ccl.name = "rccl";
    if (line.has("+cuda")) ccl.name = "nccl";
  }
  if (line.word(0) == "rccl-tests:" || line.has("rccl-tests version")) ccl.name = "rccl";
  if (const auto code = count_after(line.text, "ccl-library=")) ccl.version = nccl_version_of_code(*code);
}

RunSettings SettingsReader::start_run() {
  // Variables that come with no benchmark's command may be meant for a script, and so for all of its runs.
  if (commanded_.command.program.empty()) lasting_.overlay(commanded_);
  RunSettings run = lasting_;
  run.overlay(commanded_);
  run.command = std::exchange(commanded_, {}).command;
  if (std::exchange(several_launchers_, false)) run.command.launcher.clear();
  first_launcher_.clear();
  add_reported(run);
  return run;
}

void SettingsReader::add_reported(RunSettings& run) {
  run.overlay(std::exchange(reported_, {}));
  run.mpi = lasting_.mpi;
}

}  // namespace epochcast::studies
