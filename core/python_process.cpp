#include "core/python_process.hpp"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <system_error>
#include <thread>
#include <vector>

#include "core/errors.hpp"
#include "core/input/text.hpp"
#include "core/parallel.hpp"

namespace epochcast::core {
namespace {

/// A child's stream. Unlike a pipe, a file never makes one side wait for the other.
class StreamFile {
 public:
  explicit StreamFile(std::string_view text = "") : file_(std::tmpfile(), std::fclose) {
    if (!file_ || std::fwrite(text.data(), 1, text.size(), file_.get()) != text.size()) {
      throw InputError("cannot write a temporary file: " + std::generic_category().message(errno));
    }
    std::rewind(file_.get());
  }

  [[nodiscard]] int descriptor() const { return fileno(file_.get()); }
  [[nodiscard]] std::string text() const {
    std::string text(lseek(descriptor(), 0, SEEK_END), '\0');
    std::rewind(file_.get());
    text.resize(std::fread(text.data(), 1, text.size(), file_.get()));
    return text;
  }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

/// Returns the wait status. An interrupt ends the child too.
int wait_for_child(pid_t child) {
  int status = 0;
  try {
    while (waitpid(child, &status, WNOHANG) == 0) {
      check_interrupt();
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  } catch (...) {
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    throw;
  }
  check_interrupt();  // The terminal's Ctrl-C may have reached the child first.
  return status;
}

}  // namespace

std::string python_interpreter() {
  for (const char* variable : {"EPOCHCAST_PYTHON", "EPOCHCAST_IMPORTED_BY"}) {
    if (const char* named = std::getenv(variable); named != nullptr && *named != '\0') return named;
  }
  const auto checkout = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path().parent_path();
  const std::filesystem::path own = checkout / ".venv/bin/python";
  return std::filesystem::exists(own) ? own.string() : "python3";
}

std::string run_python_module(const std::string& module, std::string_view input) {
  std::array<std::string, 3> words{python_interpreter(), "-m", module};
  const std::array<char*, 4> arguments{words[0].data(), words[1].data(), words[2].data(), nullptr};
  // A user's own logging.py in the working directory must not be imported in place of the library's.
  std::string safe_path = "PYTHONSAFEPATH=1";
  std::vector<char*> environment{safe_path.data()};
  for (char** variable = environ; *variable != nullptr; ++variable) environment.push_back(*variable);
  environment.push_back(nullptr);

  const StreamFile in(input);
  const StreamFile out;
  const StreamFile errors;
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, in.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, out.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, errors.descriptor(), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &files, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    throw InputError(fmt::format("{} does not start: {}", words[0], std::generic_category().message(error)));
  }
  if (wait_for_child(child) == 0) return out.text();
  const std::string messages = errors.text();
  throw InputError(fmt::format("`{}` failed: {}", fmt::join(words, " "), split(trim(messages), '\n').back()));
}

}  // namespace epochcast::core
