#pragma once

#include "models/namespace.hpp"

/// The questions that people ask. The names of the floors below need no prefix here.
namespace epochcast::studies {
using namespace models;
}  // namespace epochcast::studies
