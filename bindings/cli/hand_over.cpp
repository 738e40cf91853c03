#include "bindings/cli/hand_over.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "core/errors.hpp"

namespace epochcast::bindings {

void hand_over_to_python(std::span<char*> arguments) {
  const auto checkout = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path().parent_path();
  std::string python = checkout / ".venv/bin/python";
  if (!std::filesystem::exists(python)) python = "python3";
  if (const char* chosen = std::getenv("EPOCHCAST_PYTHON")) python = chosen;
  std::string flag = "-m";
  std::string package = "epochcast";
  std::vector<char*> command{python.data(), flag.data(), package.data()};
  command.insert(command.end(), arguments.begin(), arguments.end());
  command.push_back(nullptr);
  execvp(python.c_str(), command.data());
  throw InputError(fmt::format("`{}` needs the epochcast Python package, but {} does not start: {}", arguments.front(),
                               python, std::generic_category().message(errno)));
}

}  // namespace epochcast::bindings
