#pragma once

namespace epochcast::core {}

/// What a machine is. The names of the floors below need no prefix here.
namespace epochcast::platforms {
using namespace core;
}  // namespace epochcast::platforms
