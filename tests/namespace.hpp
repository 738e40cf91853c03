#pragma once

#include "bindings/namespace.hpp"

/// The tests. The names of the floors below need no prefix here.
namespace epochcast::tests {
using namespace bindings;
}  // namespace epochcast::tests
