#pragma once

#include "core/input/fields.hpp"
#include "core/notes.hpp"
#include "models/training/sync_spec.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

inline constexpr std::array<std::string_view, 4> kGradientPrecisionNames{"fp32", "fp16", "bf16", "fp8"};
/// The bytes of a gradient in one of these precisions, for each byte in fp32.
double parse_gradient_scale(const Input& precision);

const Section<SyncSpec>& sync_fields();

/// A key that belongs to another method gets a warning, so that one file can be swept over methods.
SyncSpec parse_sync(const Input& sync, Notes& notes);

}  // namespace epochcast::studies
