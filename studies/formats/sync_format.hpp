#pragma once

#include "core/input/fields.hpp"
#include "core/notes.hpp"
#include "models/training/sync_spec.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

const Section<SyncSpec>& sync_fields();

/// A key that belongs to another method gets a warning, so that one file can be swept over methods.
SyncSpec parse_sync(const Input& sync, Notes& notes);

}  // namespace epochcast::studies
