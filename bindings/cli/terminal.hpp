#pragma once

#include <string_view>

#include "bindings/namespace.hpp"
#include "core/parallel.hpp"

namespace epochcast::bindings {

/// Turns Ctrl-C into Interrupted at the next check_interrupt(). A second Ctrl-C ends the process at once.
InterruptScope catch_interrupts();

/// A bar on standard error. Where that is no terminal, a line every ten seconds.
Progress progress_bar();

/// Throws InputError if standard output is full.
void print_output(std::string_view text);

}  // namespace epochcast::bindings
