#pragma once

#include <functional>
#include <map>
#include <string>

#include "core/json.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// A trainer's own names for its settings, with their values as Python or JSON prints them.
using TrainerArguments = std::map<std::string, std::string, std::less<>>;

/// Megatron-LM's arguments under a scenario's keys.
Json megatron_settings(const TrainerArguments& arguments);
/// The Hugging Face Trainer's TrainingArguments under a scenario's keys.
Json hf_settings(const TrainerArguments& arguments);

}  // namespace epochcast::studies
