#pragma once

#include "core/input/load.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// The config.json of a model of Hugging Face's transformers, which converts to a workload with a `transformer`.
/// Keys of a workload that stand beside the config's own, such as `train_samples`, are kept.
const ForeignFormat& hugging_face_config();

}  // namespace epochcast::studies
