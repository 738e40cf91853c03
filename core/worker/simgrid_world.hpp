#pragma once

#include <memory>

#include "core/engine/world.hpp"

namespace epochcast::core {

/// The process's one SimGrid engine.
std::unique_ptr<World> make_simgrid_world();

}  // namespace epochcast::core
