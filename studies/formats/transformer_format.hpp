#pragma once

#include "core/input/fields.hpp"
#include "models/transformer/transformer.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

const Section<Transformer>& transformer_fields();

/// A workload's `transformer`.
Transformer parse_transformer(const Input& section);

}  // namespace epochcast::studies
