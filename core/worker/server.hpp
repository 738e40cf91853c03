#pragma once

#include <span>

#include "core/engine/world.hpp"

namespace epochcast::core {

/// The worker's life: answers requests on standard input, a socket, each in a forked process, until it closes.
[[noreturn]] void serve(std::span<const Job> jobs);

}  // namespace epochcast::core
