#include "bindings/cli/terminal.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <system_error>

#include "core/errors.hpp"

namespace epochcast::bindings {
namespace {

std::atomic<bool> interrupted = false;

}  // namespace

InterruptScope catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { interrupted = true; };
  action.sa_flags = SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
  // A batch system's limit on file size then fails the write, whose draft is removed, and does not kill the program.
  std::signal(SIGXFSZ, SIG_IGN);
  return InterruptScope([] {
    if (interrupted) throw Interrupted();
  });
}

Progress progress_bar() {
  using Clock = std::chrono::steady_clock;
  constexpr std::size_t kWidth = 30;
  const bool terminal = isatty(STDERR_FILENO) != 0;
  const std::chrono::milliseconds pause(terminal ? 200 : 10'000);
  return [=, last = Clock::now()](std::string_view task, std::size_t done, std::size_t total) mutable {
    if (done >= total) {
      if (terminal) fmt::print(stderr, "\r\033[K");
    } else if (Clock::now() - last > pause) {
      last = Clock::now();
      fmt::print(stderr, "{} [{:<{}}] {}/{}{}", task, std::string(kWidth * done / total, '#'), kWidth, done, total,
                 terminal ? "\033[K\r" : "\n");
    }
  };
}

void print_output(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw InputError("standard output: cannot write: " + std::generic_category().message(errno));
  }
}

}  // namespace epochcast::bindings
