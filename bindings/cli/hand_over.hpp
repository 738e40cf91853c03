#pragma once

#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "bindings/namespace.hpp"

namespace epochcast::bindings {

/// The commands that are written in Python, with their help.
inline constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kPythonCommands{{
    {"plot", "Draw a result"},
    {"import", "Turn a model, a profiler trace or a folder of Chakra traces into a workload"},
    {"measure", "Time a workload's layers with PyTorch on this machine"},
}};

/// Becomes `python -m epochcast ARGUMENTS`, in python_interpreter().
[[noreturn]] void hand_over_to_python(std::span<char*> arguments);

}  // namespace epochcast::bindings
