#pragma once

#include "platforms/namespace.hpp"

/// What a job does and costs. The names of the floors below need no prefix here.
namespace epochcast::models {
using namespace platforms;
}  // namespace epochcast::models
