#pragma once

#include <string>
#include <string_view>

namespace epochcast::core {

/// The interpreter for the parts that are written in Python: $EPOCHCAST_PYTHON, or else the one that imported the
/// package, or else that of the checkout's .venv, or else python3.
std::string python_interpreter();

/// Runs `python -m MODULE` with `input` as its standard input, and returns its standard output. If it fails, the
/// InputError ends with the last line of its standard error.
std::string run_python_module(const std::string& module, std::string_view input);

}  // namespace epochcast::core
