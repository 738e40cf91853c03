#pragma once

#include "studies/namespace.hpp"

/// The ways in. The names of the floors below need no prefix here.
namespace epochcast::bindings {
using namespace studies;
}  // namespace epochcast::bindings
